"""The two papers' experiments. The names stand here, so that they can be listed without torch."""

EXPERIMENTS = {
    "atn-table-1": "Attacks from Inception-v3 alone",
    "atn-table-2": "The robust-enhance modes",
    "atn-table-3": "Victims that resize",
    "atn-figure-2": "Eps from 1 to 32",
    "atn-table-4": "Attacks from an ensemble",
}
SCALES = ("reduced", "full")

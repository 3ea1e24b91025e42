from paths import ROOT

import feint
from feint.benchmarks.results import tables
from feint.defenses.purifier import SHIPPED
from feint.models.catalog import DEFENDED_MODELS
from feint.models.network_file import NetworkFile


def test_the_pages_show_each_committed_result_once():
    pages = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    for name in (*tables.TABLES, *feint.available("experiments")):
        assert pages.count(f"<!-- {name} -->") == 1
    assert tables.render(pages) == pages


def test_the_results_are_of_the_shipped_weights():
    reports = [tables.load(path.stem) for path in tables.RESULTS.glob("*.json")]
    reports = [report for report in reports if "feint_score" in report]
    stamps = [stamp for report in reports for attack in report["attacks"] for stamp in attack["made_by"]]
    measured = {(stamp["attack"], stamp["sha256"]) for stamp in stamps if "sha256" in stamp}
    shipped = {(name, feint.load_attack(generator=name).identity["sha256"]) for name in feint.available("generators")}
    assert measured - shipped == {("few", tables.load("few-targets")["attacks"][0]["made_by"][0]["sha256"])}
    assert shipped <= measured
    defense = tables.load("packed-defense")
    assert (defense["purifier"], defense["models"]) == (NetworkFile(SHIPPED).sha256, [*DEFENDED_MODELS])
    assert all("purifier" not in each["name"] for report in reports for each in report["defenses"])
    assert feint.load_attack("apr").identity["surrogate"] in [stamp.get("surrogate") for stamp in stamps]

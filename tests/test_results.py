from pathlib import Path

import feint
from feint.benchmarks import result_tables
from feint.defenses.purifier import Purifier


def test_the_pages_show_each_committed_result_once():
    pages = "".join(path.read_text(encoding="utf-8") for path in (Path(__file__).parents[1] / "docs").glob("*.md"))
    for name in (*result_tables.TABLES, *feint.available("experiments")):
        assert pages.count(f"<!-- {name} -->") == 1
    assert result_tables.render(pages) == pages


def test_the_results_are_of_the_shipped_weights():
    reports = [result_tables.load(path.stem) for path in result_tables.RESULTS.glob("*.json")]
    stamps = [stamp for report in reports for attack in report.get("attacks", ()) for stamp in attack["made_by"]]
    measured = {(stamp["attack"], stamp["sha256"]) for stamp in stamps if "sha256" in stamp}
    shipped = {(name, feint.load_attack(generator=name).identity["sha256"]) for name in feint.available("generators")}
    assert measured == shipped
    assert result_tables.load("defenses")["defenses"][-1]["steps"] == Purifier().digest

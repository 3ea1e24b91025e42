from pathlib import Path

import feint
from feint.benchmarks import result_tables
from feint.defenses.purifier import Purifier


def test_the_page_shows_the_committed_results():
    page = (Path(__file__).parents[1] / "docs" / "results.md").read_text(encoding="utf-8")
    assert page.count("<!-- end -->") == len(result_tables.TABLES)
    assert result_tables.render(page) == page


def test_the_results_are_of_the_shipped_weights():
    reports = [result_tables.load(path.stem) for path in result_tables.RESULTS.glob("*.json")]
    stamps = [stamp for report in reports for attack in report.get("attacks", ()) for stamp in attack["made_by"]]
    measured = {(stamp["attack"], stamp["sha256"]) for stamp in stamps if "sha256" in stamp}
    shipped = {(name, feint.load_attack(generator=name).identity["sha256"]) for name in feint.available("generators")}
    assert measured == shipped
    assert result_tables.load("defenses")["defenses"][-1]["steps"] == Purifier().digest

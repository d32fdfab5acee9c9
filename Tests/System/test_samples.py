"""Every Swift sample in the README and the docs compiles, in Swift 6 and with no warning."""

from rig.tools import REPOSITORY
from samples import complaints_about, samples_in

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]

PAGE_WITH_A_RACE = """\
1. A sample in a list, which only the checks after type checking refuse:

   ~~~Swift
   final class Counter { var count = 0 }
   let counter = Counter()
   Task.detached { counter.count += 1 }
   counter.count += 1
   ~~~
"""


def test_every_sample_compiles(tmp_path):
    samples = [sample for page in PAGES for sample in samples_in(page)]
    assert len(samples) == sum(page.read_text().lower().count("```swift") for page in PAGES) > 0
    complaints = complaints_about(samples, tmp_path)
    assert not complaints, complaints


def test_a_wrong_sample_is_reported_by_page_and_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE_WITH_A_RACE)
    complaints = complaints_about(list(samples_in(page)), tmp_path)
    assert f"{page}:6:" in complaints
    assert "data race" in complaints

"""The page in headless Chromium. Any message on the console fails the test that caused it."""

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import polyaffine as pa
from polyaffine.cli import main
from tests.support.browser import chromium
from tests.support.tools import CASES, ROOT

GEMM, SHIFT = (ROOT / "examples" / name for name in ("gemm.mlir", "shift.mlir"))


class Page:
    def __init__(self, driver, folder):
        self.driver = driver
        self.file = folder / "page.html"

    def analyze(self, *files):
        assert main(["analyze", "--format=html", "-o", str(self.file), *map(str, files)]) == 0
        self.driver.get(self.file.as_uri())

    def notebook(self, value):
        self.file.write_text(f"<!DOCTYPE html><meta charset=utf-8>{value._repr_html_()}", "utf-8")
        self.driver.get(self.file.as_uri())
        self.driver.switch_to.frame(0)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def texts(self, selector):
        return [element.get_property("textContent") for element in self.all(selector)]

    def lines(self, selector):
        return [int(row.get_attribute("data-line")) for row in self.all(selector)]


@pytest.fixture(scope="module")
def driver():
    with chromium(1300, 1100) as driver:
        yield driver


@pytest.fixture
def page(driver, tmp_path):
    yield Page(driver, tmp_path)
    assert driver.get_log("browser") == []


def test_a_serial_loop_shows_its_witness(page):
    page.analyze(SHIFT)
    assert page.one(".reason").text == pa.analyze(SHIFT).loops[0].reason
    assert page.lines(".row.evidence") == [4, 5]
    assert page.texts(".quotation .number") == ["5", "4"]
    assert page.texts(".point.witness") == ["%i = 0", "%i = 1"]
    assert len(page.all(".space > svg .arrow.witness")) == 1
    assert "With %n = 10, %k = 1." in page.one(".space figcaption").text


def test_a_click_chooses_a_loop(page):
    page.analyze(GEMM)
    assert page.texts(".row .badge") == ["parallel", "parallel", "reduction"]
    page.one('.row[data-line="3"] .badge').click()
    assert page.one("h2 code").text == "affine.for %i in @gemm"
    assert len(page.all(".space > svg .point")) == 36
    assert not page.all(".space > svg .arrow") and not page.all(".pipeline")

    page.one('.row[data-line="5"] code').click()
    assert page.texts("tbody td:first-child") == ["anti", "flow", "output", "anti"]
    assert len(page.all(".space > svg .arrow.own")) == 6 * 5
    page.one(".space input").click()
    assert len(page.all(".space > svg .arrow.own")) == 6 * 15
    page.all("tbody tr")[1].click()
    assert page.lines(".row.pointed") == [8, 11]


def test_an_unknown_effect_is_drawn_as_one_dashed_chain(page, tmp_path):
    source = tmp_path / "opaque.mlir"
    source.write_text('affine.for %i = 0 to 6 {\naffine.for %j = 0 to 6 {\n"a.b"() : () -> ()\n}}')
    page.analyze(source)
    assert page.lines(".row.evidence") == [3]
    assert len(page.all(".space > svg .arrow")) == len(page.all(".space > svg .inexact")) == 35


def test_the_pipeline_marks_the_critical_cycle(page):
    page.analyze(GEMM)
    schedule = pa.analyze(GEMM).loops[2].schedule()
    assert page.one(".pipeline strong").text == f"II {schedule.ii}"
    critical = [schedule.ops[edge.source] for edge in schedule.critical_cycle.edges]
    bars = set(page.texts(".pipeline > svg .op.critical title"))
    assert bars >= {
        f"{op.name} (line {op.line}): starts in cycle {op.start + delay}, takes {op.latency}"
        for op in critical
        for delay in (0, schedule.ii, 2 * schedule.ii)
    }
    assert {bar.split()[0] for bar in bars} == {op.name for op in critical}
    assert page.all(".pipeline > svg .arrow.critical")


def test_the_filter_and_the_keys_go_through_one_verdict(page):
    page.analyze(GEMM, SHIFT)
    assert page.texts("#filters button") == ["4 loops", "2 parallel", "1 reduction", "1 serial"]
    page.one('[data-verdict="parallel"]').click()
    assert page.texts(".row .badge") == ["parallel", "parallel"]
    assert page.texts(".row.heading") == [str(GEMM)]
    for line in (4, 3):
        ActionChains(page.driver).send_keys("j").perform()
        assert page.lines(".row.chosen") == [line]


def test_the_address_chooses_the_loop_around_a_line(page):
    page.analyze(GEMM)
    page.one('[data-verdict="reduction"]').click()
    for line, loop in ((4, 4), (8, 5)):
        page.driver.get(f"{page.file.as_uri()}#L{line}")
        WebDriverWait(page.driver, 10).until(lambda _, at=loop: page.lines(".row.chosen") == [at])


def test_python_keeps_its_labels_and_says_which_distances_are_negated(page, tmp_path):
    source = tmp_path / "down.py"
    source.write_text("def f(a):\n  for i in range(9, 0, -1):\n    a[i] = a[int(0.5)] + a[i + 1]")
    page.analyze(source)
    assert "negated where i counts down" in page.one("#detail").text
    assert "a[int(0.5)]" in page.texts(".op text")


def test_dependences_in_a_callee_name_their_calls(page, tmp_path):
    source = tmp_path / "calls.mlir"
    source.write_text("""func.func @put(%A: memref<f32>, %x: f32) {
      affine.store %x, %A[] : memref<f32> return }
    func.func @f(%A: memref<f32>, %x: f32) { affine.for %i = 0 to 4 {
      func.call @put(%A, %x) : (memref<f32>, f32) -> () } return }""")
    page.analyze(source)
    assert page.texts("tbody td:nth-child(3)") == ["2 (call at 4) → 2 (call at 4)"]


def test_names_and_comments_stay_text(page, tmp_path):
    markup = "</script><!--<script><b id=injected>&amp; é \u2028"
    source = tmp_path / "<b id=injected>.mlir"
    text = SHIFT.read_text().replace("@shift", f'@"{markup}"')
    source.write_bytes(f"// {markup}\r\n{text}".encode() + b"// \xff")
    for show in (page.analyze, lambda path: page.notebook(pa.analyze(path))):
        show(source)
        assert page.texts('.row[data-line="1"] code') == [f"// {markup}"]
        assert page.texts("h2 code") == [f"affine.for %i in @{markup}"]
        assert page.texts("h1") == [str(source)]
        assert not page.all("#injected")


def test_a_long_file_has_only_the_rows_in_view(page, tmp_path):
    source = tmp_path / "long.mlir"
    source.write_text("// padding\n" * 30_000 + SHIFT.read_text())
    page.analyze(source)
    assert page.lines(".row.chosen") == [30_003] and page.one(".row.chosen").is_displayed()
    assert len(page.all(".row")) < 200


def test_every_loop_of_the_cases_can_be_chosen(page):
    page.analyze(*sorted(CASES.glob("*.mlir")))
    count = int(page.one('[data-verdict="all"]').text.split()[0])
    script = """return Array.from({length: arguments[0]}, () => {
        document.querySelector("#steps button").click();
        return document.getElementById("detail").innerHTML;
    })"""
    panels = page.driver.execute_script(script, count)
    assert len(set(panels)) == count > 40
    assert not [panel for panel in panels if "NaN," in panel or "undefined" in panel]


def test_a_file_without_loops_says_so(page, tmp_path):
    (tmp_path / "empty.mlir").write_text("")
    page.analyze(tmp_path / "empty.mlir")
    assert page.one("#detail").text == "There are no loops."


def test_a_frame_that_loads_hidden_is_whole_once_shown(page):
    frame = pa.analyze("// padding\n" * 200 + SHIFT.read_text())._repr_html_()
    page.file.write_text(f"<!DOCTYPE html><meta charset=utf-8><p hidden>{frame}</p>", "utf-8")
    page.driver.get(page.file.as_uri())
    page.driver.execute_script("document.querySelector('p').hidden = false")
    page.driver.switch_to.frame(0)
    WebDriverWait(page.driver, 10).until(lambda _: page.all(".row.chosen"))
    assert page.one(".pipeline > svg").size["width"] > 100


def test_notebooks_draw_a_loop_and_its_schedule(page):
    loop = pa.analyze(GEMM).loops[2]
    page.notebook(loop)
    assert page.texts(".row .badge") == ["reduction"] and page.all(".space .point")
    schedule = loop.schedule()
    page.notebook(schedule)
    assert isinstance(schedule, pa.Schedule)
    assert page.one(".pipeline strong").text == f"II {schedule.ii}"

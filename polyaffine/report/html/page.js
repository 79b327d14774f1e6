// The summary and its filter, and which loop is chosen. `#L12` in the address chooses one.

function pageHeader(data, controls) {
  const name = data.files.length === 1 ? data.files[0].name : counted(data.files.length, "file");
  document.title = `${name} – polyaffine`;
  return html(
    "header",
    {},
    html("div", { class: "summary" }, html("h1", {}, name), controls),
    data.assumptions.length > 0 &&
      html("p", { class: "aside" }, `Assuming: ${data.assumptions.join("; ")}.`),
    data.notes.length > 0 && html("pre", { class: "notes" }, data.notes.join("\n")),
  );
}

function filterButtons(verdicts, entries, filter) {
  const button = (verdict, label) =>
    html(
      "button",
      { class: `badge ${verdict}`, "data-verdict": verdict, click: () => filter(verdict) },
      label,
    );
  const counts = verdicts.map((verdict) => [
    verdict,
    entries.filter((e) => e.loop.verdict === verdict).length,
  ]);
  return [
    button("all", counted(entries.length, "loop")),
    ...counts
      .filter(([, n]) => n)
      .map(([verdict, n]) => button(verdict, `${numeral(n)} ${verdict}`)),
  ];
}

/** The loop that starts at the line in the address, or else the innermost one around it. */
function addressed(entries) {
  const line = Number(location.hash.match(/^#L(\d+)$/)?.[1]);
  return (
    entries.find(({ loop }) => loop.line === line) ??
    entries.findLast(({ loop }) => loop.line < line && line <= loop.end)
  );
}

/** The loop that the address names, or else one that has something to explain. */
function firstChoice(entries) {
  const first = (test) => entries.find(({ loop }) => test(loop));
  return (
    addressed(entries) ??
    first((loop) => loop.verdict === "serial") ??
    first((loop) => loop.verdict !== "parallel") ??
    entries[0]
  );
}

function showAnalysis(data) {
  const entries = data.files.flatMap((file) => file.loops.map((loop) => ({ file, loop })));
  const listing = new Listing(data.files, choose);
  const detail = html(
    "article",
    { id: "detail" },
    html("p", { class: "aside" }, "There are no loops."),
  );
  const filters = filterButtons(data.verdicts, entries, filter);
  const position = html("span", { class: "position" });
  let shown = entries;

  function choose(entry) {
    if (!entry) return;
    listing.select(entry);
    position.textContent = `${numeral(shown.indexOf(entry) + 1)} of ${numeral(shown.length)}`;
    const reveal = (lines) => listing.reveal(lines);
    detail.replaceChildren(...loopDetail(entry.file, entry.loop, detail.clientWidth - 56, reveal));
    detail.scrollTop = 0;
  }

  function filter(verdict) {
    shown = entries.filter(({ loop }) => verdict === "all" || loop.verdict === verdict);
    for (const button of filters)
      button.setAttribute("aria-pressed", button.dataset.verdict === verdict);
    listing.list(shown, verdict !== "all");
    choose(shown.includes(listing.chosen) ? listing.chosen : firstChoice(shown));
  }

  const step = (by) => choose(shown.at((shown.indexOf(listing.chosen) + by) % shown.length));
  const stepper = (by, title, label) => html("button", { title, click: () => step(by) }, label);
  const controls = [
    html("nav", { id: "filters", "aria-label": "Filter by verdict" }, filters),
    entries.length > 1 &&
      html(
        "nav",
        { id: "steps" },
        stepper(-1, "Previous loop (k)", "‹"),
        position,
        stepper(1, "Next loop (j)", "›"),
      ),
  ];
  document.body.append(pageHeader(data, controls), html("main", {}, listing.element, detail));
  document.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if ((key === "j" || key === "k") && !ctrlKey && !metaKey) step(key === "j" ? 1 : -1);
  });
  addEventListener("hashchange", () => {
    if (!shown.includes(addressed(entries))) filter("all");
    choose(addressed(entries));
  });
  filter("all");
  // A notebook may load its frames while they are hidden, when nothing has a size or can scroll.
  if (!detail.clientWidth) addEventListener("resize", () => choose(listing.chosen), { once: true });
}

function showSchedule({ name, pipeline }) {
  const figure = pipelineFigure(pipeline, innerWidth - 56, () => {});
  document.body.append(
    html("article", { id: "detail" }, html("h2", {}, html("code", {}, name)), figure),
  );
}

const data = JSON.parse(document.getElementById("data").textContent);
(data.pipeline ? showSchedule : showAnalysis)(data);

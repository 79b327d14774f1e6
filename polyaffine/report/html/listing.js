// The source of every file. Only the rows in view exist, so a long file costs nothing to open.

const ROW_HEIGHT = 20;

class Listing {
  /** `choose` is called with the entry of a loop that is clicked. */
  constructor(files, choose) {
    this.files = files;
    this.choose = choose;
    this.rows = [];
    this.pointed = [];
    this.content = html("div", { class: "rows" });
    this.element = html(
      "div",
      { id: "listing", tabindex: 0, scroll: () => this.draw() },
      this.content,
    );
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** Marks `entries`, which are {file, loop}. If `isNarrowed`, lines outside them are left out. */
  list(entries, isNarrowed) {
    this.rows = this.files.flatMap((file) => {
      const own = entries.filter((entry) => entry.file === file);
      const rows = fileRows(file, own, isNarrowed);
      return this.files.length > 1 && rows.length ? [{ heading: file.name }, ...rows] : rows;
    });
    this.content.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  select(entry) {
    this.chosen = entry;
    this.pointed = [];
    this.scrollTo([entry.loop.line, ...evidence(entry.loop).map(([line]) => line)]);
  }

  reveal(lines) {
    this.pointed = lines;
    this.scrollTo(lines);
  }

  /** Scrolls only if the first of `lines` is out of view, or close to its end. */
  scrollTo([line]) {
    const top =
      ROW_HEIGHT * this.rows.findIndex((row) => row.file === this.chosen.file && row.line === line);
    const { scrollTop, clientHeight } = this.element;
    if (top >= 0 && (top < scrollTop || top > scrollTop + clientHeight - 3 * ROW_HEIGHT)) {
      this.element.scrollTop = top - clientHeight / 4;
    }
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - 20);
    const count = Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 40;
    this.content.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.content.replaceChildren(
      ...this.rows.slice(first, first + count).map((row) => this.row(row)),
    );
  }

  row({ heading, file, line, entries }) {
    if (!file)
      return html("div", { class: heading ? "row heading" : "row skipped" }, heading ?? "⋯");
    const loop = this.chosen?.file === file ? this.chosen.loop : null;
    const kind = classes({
      row: true,
      loop: entries.length,
      inside: loop && loop.line <= line && line <= loop.end,
      chosen: entries.includes(this.chosen),
      evidence: loop && evidence(loop).some(([number]) => number === line),
      pointed: loop && this.pointed.includes(line),
    });
    const click = (event) =>
      entries.length && this.choose(entries[event.target.dataset.entry ?? 0]);
    const button = ({ loop: { verdict, title } }, index) =>
      html("button", { class: `badge ${verdict}`, title, "data-entry": index }, verdict);
    return html(
      "div",
      { class: kind, "data-line": line, click },
      html(
        "span",
        { class: "gutter" },
        html("span", { class: "number" }, line),
        html("span", { class: "marks" }, entries.map(button)),
      ),
      html("code", {}, file.lines[line]),
    );
  }
}

function fileRows(file, entries, isNarrowed) {
  const starting = new Map();
  for (const entry of entries)
    starting.set(entry.loop.line, [...(starting.get(entry.loop.line) ?? []), entry]);
  const rows = [];
  let openUntil = isNarrowed ? 0 : Infinity;
  for (const line of Object.keys(file.lines).map(Number)) {
    const here = starting.get(line) ?? [];
    openUntil = Math.max(openUntil, ...here.map((entry) => entry.loop.end));
    if (line > openUntil) continue;
    if (rows.length && rows.at(-1).line < line - 1) rows.push({});
    rows.push({ file, line, entries: here });
  }
  return rows;
}

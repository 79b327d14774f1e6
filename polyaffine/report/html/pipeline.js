// Draws overlapping iterations against cycles, with one trip round the critical cycle.

const CHART = { left: 44, top: 24, lane: 17, gap: 12, mostIterations: 6, leastWidth: 400 };

/** Gives each op the first lane in which it overlaps no other. Critical ops choose first. */
function packedOps(pipeline, scale) {
  const critical = new Set(pipeline.cycle.map(([source]) => source));
  const ops = pipeline.ops.map(([name, line, start, latency], index) => {
    const width = Math.max(latency * scale, 5);
    return { name, line, start, latency, x: start * scale, width, isCritical: critical.has(index) };
  });
  const lanes = [];
  for (const op of [...ops].sort((a, b) => b.isCritical - a.isCritical || a.start - b.start)) {
    const isClear = (other) =>
      other.x + other.width <= op.x + 0.01 || op.x + op.width <= other.x + 0.01;
    op.lane = [...lanes, []].findIndex((lane) => lane.every(isClear));
    (lanes[op.lane] ??= []).push(op);
  }
  return { ops, height: lanes.length * CHART.lane + CHART.gap };
}

/** A bar is labelled without its dialect. Python, such as `self.A[i]`, has none to lose. */
function opBar(op, [x, y], cycle, reveal) {
  const name = op.name.replace(/^\w+\.(?=[\w.]+$)/, "");
  const label = [name, name.slice(0, 1)].find((text) => 6.1 * text.length + 3 <= op.width);
  const when = `starts in cycle ${cycle}, takes ${op.latency}`;
  return svg(
    "g",
    { class: classes({ op: true, critical: op.isCritical }), click: () => reveal([op.line]) },
    svg("title", {}, `${op.name} (line ${op.line}): ${when}`),
    svg("rect", { x: x + 0.5, y, width: op.width - 1, height: CHART.lane - 2, rx: 2 }),
    label && svg("text", { x: x + op.width / 2, y: y + 11, class: "middle" }, label),
  );
}

/** Follows the critical cycle from the first iteration, as far as `iterations` are drawn. */
function criticalArrows(pipeline, ops, place, iterations) {
  let iteration = 0;
  return pipeline.cycle.map(([source, sink, distance, exact]) => {
    const [x1, y1] = place(ops[source], iteration);
    const [x2, y2] = place(ops[sink], (iteration += distance));
    const from = [x1 + ops[source].width, y1 + CHART.lane / 2];
    const touches = y1 === y2 && x2 - from[0] < 8;
    if (iteration >= iterations || touches) return null;
    const kind = classes({ critical: true, inexact: !exact });
    return arrow(from, [x2, y2 + (distance ? 0 : CHART.lane / 2)], kind);
  });
}

function pipelineChart(pipeline, width, reveal) {
  const { ii, stages, cycle } = pipeline;
  const distance = cycle.reduce((sum, edge) => sum + edge[2], 0);
  const iterations = Math.min(CHART.mostIterations, Math.max(3, stages + 1, distance + 1));
  const length = Math.max(...pipeline.ops.map(([, , start, latency]) => start + (latency || 1)));
  const cycles = length + (iterations - 1) * ii;
  const scale = Math.min(44, (Math.max(width, CHART.leastWidth) - CHART.left - 14) / cycles);
  const { ops, height } = packedOps(pipeline, scale);
  const x = (time) => CHART.left + time * scale;
  const y = (iteration) => CHART.top + iteration * height;
  const place = (op, iteration) => [x(iteration * ii) + op.x, y(iteration) + op.lane * CHART.lane];
  const stride = ii * Math.ceil(30 / (ii * scale));
  const grid = range(Math.floor(cycles / stride) + 1).map((n) => [
    svg("line", {
      x1: x(n * stride),
      x2: x(n * stride),
      y1: 17,
      y2: y(iterations) - 6,
      class: "grid",
    }),
    svg("text", { x: x(n * stride), y: 12, class: "tick middle" }, n * stride),
  ]);
  const rows = range(iterations).map((n) => [
    svg("text", { x: 0, y: y(n) + 12, class: "tick" }, n ? `n+${n}` : "n"),
    svg("rect", {
      x: x(n * ii),
      y: y(n) - 2,
      width: length * scale,
      height: height - CHART.gap + 2,
      class: "band",
    }),
    ops.map((op) => opBar(op, place(op, n), op.start + n * ii, reveal)),
  ]);
  const heading = svg("text", { x: 0, y: 12, class: "tick" }, "cycle");
  const arrows = criticalArrows(pipeline, ops, place, iterations);
  return drawing(
    x(cycles) + 14,
    y(iterations),
    "Iterations against cycles",
    heading,
    grid,
    rows,
    arrows,
  );
}

function pipelineFigure(pipeline, width, reveal) {
  if (pipeline.refusal) return refusal(pipeline);
  const { ii, stages, optimal, bounds, cycle } = pipeline;
  const bar = (kind) =>
    svg("g", { class: kind }, svg("rect", { x: 2, y: 1, width: 24, height: 10, rx: 2 }));
  const legend = html(
    "ul",
    { class: "legend inline" },
    legendEntry(bar("op"), "op"),
    cycle.length > 0 && legendEntry(bar("op critical"), "on the critical cycle"),
    cycle.some((edge) => !edge[3]) && arrowEntry("critical inexact", "inexact: may not conflict"),
  );
  return html(
    "figure",
    { class: "pipeline" },
    html(
      "p",
      {},
      html("strong", {}, `II ${ii}`),
      `, ${counted(stages, "stage")}, ${optimal ? "optimal" : "not proved optimal"}. `,
      `The recurrences need II ${bounds[0]} and the resources II ${bounds[1]}.`,
    ),
    pipeline.ops.length > 0 && pipelineChart(pipeline, width, reveal),
    html(
      "figcaption",
      {},
      legend,
      pipeline.remarks.map((text) => html("p", {}, text)),
    ),
  );
}

// Plays recorded episodes. Labels come from users, so they only ever become text nodes.
(() => {
  const episodes = JSON.parse(document.getElementById("viewer-data").textContent);
  const part = (name) => document.getElementById("viewer-" + name);
  const TERMS = {
    expected_free_energy: "G",
    utility: "utility",
    information_gain: "information",
    novelty: "novelty",
    risk: "risk",
    ambiguity: "ambiguity",
  };
  let episode, moments, timer;

  function make(tag, ...children) {
    const element = document.createElement(tag);
    element.append(...children);
    return element;
  }

  function table(header, rows) {
    const line = (cells, tag) => make("tr", ...cells.map((cell) => make(tag, cell)));
    const body = make("tbody", ...rows.map((cells) => line(cells, "td")));
    return make("table", make("thead", line(header, "th")), body);
  }

  function bar(value, most = 1) {
    const filled = make("span");
    filled.className = "bar";
    filled.style.width = (3 * value) / (most || 1) + "rem";
    return make("span", filled, value.toFixed(2));
  }

  function drawWind(pen, x, y, degrees) {
    pen.save();
    pen.translate(x, y);
    pen.rotate((degrees * Math.PI) / 180);
    pen.beginPath();
    for (const [toX, toY] of [[-12, 0], [12, 0], [5, -6], [12, 0], [5, 6]]) pen.lineTo(toX, toY);
    pen.stroke();
    pen.restore();
  }

  function drawMap(trial, step) {
    const grid = episode.grids[trial.world], canvas = part("map"), pen = canvas.getContext("2d");
    canvas.hidden = !grid;
    if (!grid) return;
    const height = grid.rows.length, width = grid.rows[0].length;
    const size = Math.min(260 / width, 225 / height), gap = size > 8 ? 1 : 0;
    const centre = (state) => [(Math.floor(state / height) + 0.5) * size, ((state % height) + 0.5) * size];
    const colours = { ".": "#eef1f4", "#": "#444", S: "#b5dcf3", G: "#8fd6c0" };
    pen.clearRect(0, 0, canvas.width, canvas.height);
    Object.assign(pen, { font: "13px sans-serif", textAlign: "left", textBaseline: "top" });
    grid.rows.forEach((row, y) => [...row].forEach((symbol, x) => {
      pen.fillStyle = colours[symbol];
      pen.fillRect(x * size, y * size, size - gap, size - gap);
      pen.fillStyle = "#222";
      if ("SG".includes(symbol) && size > 16) pen.fillText(symbol, x * size + 3, y * size + 3);
    }));
    Object.assign(pen, { strokeStyle: "#d55e00", fillStyle: "#d55e00", lineWidth: 3, lineJoin: "round" });
    pen.beginPath();
    for (const [state] of trial.states.slice(0, step + 1)) pen.lineTo(...centre(state));
    pen.stroke();
    pen.beginPath();
    pen.arc(...centre(trial.states[step][0]), Math.max(3, size / 6), 0, 2 * Math.PI);
    pen.fill();
    Object.assign(pen, { strokeStyle: "#0072b2", fillStyle: "#222", textBaseline: "middle" });
    pen.fillText(grid.strength ? "wind" : "calm", 0, height * size + 18);
    if (grid.strength) drawWind(pen, 52, height * size + 18, trial.measures.wind_angle);
  }

  function drawCounts({ name, axes, labels }, counts) {
    const rows = labels[0].length, columns = counts.length / rows, most = Math.max(...counts);
    if (columns === 1 && rows <= 16) {
      return table([`${name} by ${axes[0]}`, "count"], counts.map((count, i) => [labels[0][i], bar(count, most)]));
    }
    // A table with an action axis is shown as one block of columns per action.
    const blocks = axes.length > 2 ? labels.at(-1).length : 1, across = columns / blocks;
    const size = Math.max(3, Math.min(22, Math.floor(820 / (columns + blocks)), Math.floor(260 / rows)));
    const canvas = make("canvas"), pen = canvas.getContext("2d"), top = blocks > 1 ? 16 : 0;
    Object.assign(canvas, { width: (columns + blocks - 1) * size, height: rows * size + top });
    const left = (column) => ((column % blocks) * (across + 1) + Math.floor(column / blocks)) * size;
    counts.forEach((count, i) => {
      pen.fillStyle = `hsl(202 100% ${97 - 72 * Math.sqrt(count / (most || 1))}%)`;
      pen.fillRect(left(i % columns), top + Math.floor(i / columns) * size, size, size);
    });
    Object.assign(pen, { fillStyle: "#222", font: "12px sans-serif", textBaseline: "top" });
    if (blocks > 1) labels.at(-1).forEach((label, block) => pen.fillText(label, left(block), 0, across * size));
    const down = `${name.includes("B.") && axes[0] === axes[1] ? "next " : ""}${axes[0]} down`;
    const layout = axes.length > 1 ? `${down}, ${axes[1]} across` : down;
    return make("div", canvas, make("small", `${name}: ${layout}. The darkest is ${most}.`));
  }

  function showBeliefs(level, trial, step) {
    return level.factors.map(({ name, labels }, f) =>
      table([name, ""], trial.beliefs[step][f].map(([state, share]) => [labels[state], bar(share)])));
  }

  // One stretch for each value of `during(step)`, named by its action or else by what it concluded.
  function drawLine(level, trial, during, now, offset) {
    const line = make("div", make("small", level.level));
    line.className = "line";
    let action;
    trial.outcomes.forEach((_, step) => {
      if (!step || during(step) !== during(step - 1)) {
        action = level.actions.length > 1 && level.actions[trial.taken[step]];
        line.append(make("div"));
        line.lastChild.addEventListener("click", () => { part("time").value = offset + step; show(); });
      }
      const stretch = line.lastChild;
      const [state] = trial.beliefs[step][0].reduce((a, b) => (b[1] > a[1] ? b : a), [0, 0]);
      stretch.title = stretch.textContent = action || level.factors[0].labels[state];
      stretch.style.flexGrow = Number(stretch.style.flexGrow) + 1;
      if (step === now) stretch.className = "now";
    });
    return line;
  }

  function showLevels(trial, step) {
    const levels = (episode.levels ?? []).map((level, i) => [level, trial.levels[i]]).reverse();
    // Without a pause, the levels above move between an observation and the action that follows it.
    const acting = (at) => (trial.steps[at + 1] ? at + 1 : at);
    const lines = levels.map((each, i) =>
      [...each, (at) => levels.slice(0, i + 1).map(([, own]) => own.steps[acting(at)]).join()]);
    if (levels.length) lines.push([episode, trial, (at) => at]);
    part("line").replaceChildren(...lines.map((each) => drawLine(...each, step, part("time").value - step)));
    const narrow = [...part("line").querySelectorAll(".line > div")].filter((each) => each.clientWidth < 16);
    for (const stretch of narrow) stretch.textContent = "";
    part("levels").replaceChildren(...levels.map(([level, own]) => {
      const panes = make("div", make("div", make("h3", `Beliefs of ${level.level}`), ...showBeliefs(level, own, step)));
      if (level.actions.length > 1) panes.append(make("div", make("h3", "Its last choice"), showActions(level, own, step)));
      panes.className = "panes";
      return panes;
    }));
  }

  function showActions(level, trial, step) {
    if (step === trial.taken.length) return make("small", "The trial is over.");
    if (trial.taken[step] < 0) return make("small", "It has yet to act.");
    const rows = level.actions.map((label, action) => [
      label,
      bar(trial.chances[step][action]),
      ...Object.keys(TERMS).map((term) => trial.terms[term][step][action]?.toFixed(2) ?? ""),
    ]);
    const shown = table(["", "probability", ...Object.values(TERMS)], rows);
    shown.tBodies[0].rows[trial.taken[step]].className = "taken";
    return shown;
  }

  function show() {
    const [number, step] = moments[part("time").value], trial = episode.trials[number];
    part("now").textContent = `${trial.phase ? trial.phase + ", " : ""}trial ${number}, step ${step}`;
    const measures = Object.entries(trial.measures).filter(([, value]) => value !== null);
    part("measures").textContent = "This trial: " + measures.map((pair) => pair.join(" ")).join(", ");
    drawMap(trial, step);
    const seen = episode.modalities.map(({ name, labels }, m) => [name, labels[trial.outcomes[step][m]] ?? ""]);
    part("seen").replaceChildren(table(["modality", "seen"], seen));
    part("beliefs").replaceChildren(...showBeliefs(episode, trial, step));
    part("actions").replaceChildren(showActions(episode, trial, step));
    showLevels(trial, step);
    const counts = episode.tables.map((about, t) => drawCounts(about, trial.counts[t]));
    part("counts").replaceChildren(...(counts.length ? counts : [make("small", "None, or too many to show.")]));
  }

  function choose() {
    episode = episodes[part("condition").selectedIndex];
    moments = episode.trials.flatMap((trial, number) => trial.outcomes.map((_, step) => [number, step]));
    part("time").max = moments.length - 1;
    show();
  }

  function toggle() {
    timer = timer ? clearInterval(timer) : setInterval(() => {
      part("time").value = (Number(part("time").value) + 1) % moments.length;
      show();
    }, 300);
    part("play").textContent = timer ? "Pause" : "Play";
  }

  part("condition").append(...episodes.map(({ name }) => make("option", name)));
  part("condition").addEventListener("change", choose);
  part("time").addEventListener("input", show);
  part("play").addEventListener("click", toggle);
  choose();
})();

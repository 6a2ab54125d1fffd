// Asks for the board every second, draws what has changed, and sends the user's commands.

import {graph, overTime, timeline} from "./charts.js";
import {byId, count, dollars, draw, duration, html, pill, quiet} from "./dom.js";
import {openDiff, openSession, outcomePill, refreshSession, verdictCard} from "./session.js";

let toastTimer, isPaused = false, team;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").textContent = "", 6000);
}

async function control(name, fields = {}) {
  try {
    const answer = await fetch("order", {method: "POST", body: JSON.stringify({name, ...fields})});
    toast(await answer.text());
    await refresh();
    return answer.ok;
  } catch {
    toast("That did not reach swarm. Run `swarm watch --web` again.");
  }
}

function calls({questions, waiting, fallbacks, bad_edits, remote_problems, blocked}) {
  const call = (tone, title, ...rest) => html("div", {class: `card call ${tone}`}, html("h2", {}, title), rest);
  const question = ({number, task, text, requests, push}) => {
    const reply = html("input", {"aria-label": `Your answer to question ${number}`, placeholder: "Your answer", "data-key": `reply ${number}`});
    const button = (text, is_approved) => html("button", {
      type: "button", class: is_approved ? "primary" : null, "data-key": `${text} ${number}`,
      onclick: () => control("answer", {question: number, is_approved, text: reply.value}),
    }, text);
    const diff = html("button", {type: "button", "data-key": `diff ${number}`, onclick: () => openDiff(task, text)}, "Show the diff");
    return call("waiting", push ? `A push for ${task} waits for your review` : task ? `An agent asks, about ${task}` : "The plan waits for you",
      html("p", {}, task ? text : "`swarm plan` shows it, with the settings that it adds."),
      requests.map(request => html("p", {}, html("b", {}, "Approving lets it "), request)),
      html("form", {onsubmit: event => event.preventDefault()}, push && diff, reply, button("Approve", true), button("Deny", false)));
  };
  const stuck = Object.entries(blocked).slice(0, 3).map(([task, why]) => html("p", {}, html("b", {}, task), ` ${why}`));
  return [
    questions.map(question),
    waiting && call("waiting", waiting.until ? `Waiting until ${new Date(waiting.until).toLocaleTimeString()}` : "Waiting",
      waiting.roles.length ? html("p", {}, html("b", {}, `Only ${waiting.roles.join(", ")}`)) : null, html("p", {}, waiting.reason)),
    fallbacks.map(({endpoint, instead_of, reason}) => call("waiting", `Using ${endpoint}`, html("p", {}, html("b", {}, instead_of), ` is out: ${reason}`))),
    bad_edits.map(problem => call("failed", "An edit is not in force", html("p", {}, problem))),
    remote_problems.map(problem => call("failed", "The remote", html("p", {}, problem))),
    stuck.length && call("failed", "Blocked", stuck),
  ];
}

function tiles({tasks, tests, spend, running, queued, landings, agents}) {
  const tile = (title, figure, rest, shares, whole, note) => html("div", {class: "card"},
    html("h2", {}, title), html("strong", {}, figure), html("span", {class: "quiet"}, rest && ` ${rest}`),
    html("div", {class: "bar"}, Object.entries(shares).map(([tone, part]) => html("i", {class: tone, style: {width: `${whole && 100 * part / whole}%`}}))),
    quiet(note));
  const total = tasks.open + tasks.claimed + tasks.done + tasks.blocked, suite = tests.passing + tests.failing;
  const flaky = Object.keys(tests.quarantined).length, atGate = agents.filter(agent => agent.doing === "at the gate").length;
  return [
    tile("Tasks done", count(tasks.done), `of ${count(total)}`, {done: tasks.done, claimed: tasks.claimed, blocked: tasks.blocked}, total,
      `${tasks.claimed} claimed, ${count(tasks.open)} open` + (tasks.unreviewed ? `, ${tasks.unreviewed} to evaluate` : "")),
    tile("Tests passing", count(tests.passing), `of ${count(suite)}`, {done: tests.passing}, suite, `${count(tests.failing)} failing, ${flaky} flaky`),
    tile(spend.is_subscription ? "At list prices" : "Spent", dollars(spend.usd), spend.limit_usd && `of ${dollars(spend.limit_usd)}`,
      {working: spend.usd}, spend.limit_usd, spend.tokens ? `${dollars(spend.usd_an_hour)} an hour` : "No model was called"),
    tile("Running time", duration(spend.seconds), "", {working: spend.seconds}, spend.seconds + spend.seconds_left,
      running && spend.seconds_left != null ? `${duration(spend.seconds_left)} left` : `${count(spend.sessions)} sessions`),
    tile("Agents at work", count(agents.length), `of ${team}`, {working: agents.length - atGate, gate: atGate}, team, `${queued} at the gate, ${count(landings)} landed`),
  ];
}

function runs({runs}) {
  return runs.map(({line, share, is_failing}) => [html("p", {}, line),
    html("div", {class: "bar"}, html("i", {class: is_failing ? "failed" : "gate", style: {width: `${100 * share}%`}}))]);
}

function queue({gate, queued}) {
  const cell = (content, kind) => html("td", {class: kind}, content);
  return gate.queue.length && [html("table", {},
    html("tr", {}, ["Session", "Agent", "Push", "State", "Queued for"].map(name => html("th", {scope: "col"}, name))),
    gate.queue.map(push => html("tr", {},
      cell(html("button", {class: "link", "aria-label": `Session ${push.session}`, "data-key": push.commit, onclick: () => openSession(push.session)}, `#${push.session}`)),
      cell(push.agent), cell(push.title, "wide"), cell(push.doing), cell(duration(push.seconds))))),
  queued > gate.queue.length && quiet(`${count(queued - gate.queue.length)} more are queued.`)];
}

function sessions({sessions, now}) {
  const cell = (content, kind) => html("td", {class: kind}, content);
  return !sessions.length ? quiet("No session has started yet.") : html("table", {},
    html("tr", {}, ["Session", "Agent", "Task", "Outcome", "Time", "Cost"].map(name => html("th", {scope: "col"}, name))),
    sessions.map(session => html("tr", {},
      cell(html("button", {class: "link", "aria-label": `Session ${session.number}`, "data-key": session.number, onclick: () => openSession(session.number)}, `#${session.number}`)),
      cell(session.agent),
      cell([session.task, session.role !== "worker" && html("span", {class: "quiet"}, ` ${session.role}`)], "wide"),
      cell(outcomePill(session)), cell(duration((session.ended ?? now) - session.started)), cell(dollars(session.usd)))));
}

function taskTable({tasks}) {
  const cell = (content, kind) => html("td", {class: kind}, content);
  const button = (text, id, onclick) => html("button", {class: "link", "aria-label": `${text} ${id}`, "data-key": `${text} ${id}`, onclick}, text);
  const isOut = state => ["dropped", "reverted"].includes(state);
  return tasks.length && html("table", {},
    html("tr", {}, ["Task", "State", "Title", "Cost", "Actions"].map(name => html("th", {scope: "col"}, name))),
    tasks.map(({id, state, title, reason, usd, sessions}) => html("tr", {},
      cell(id), cell(pill(state)), cell([title, reason && html("span", {class: "quiet"}, ` ${reason}`)], "wide"), cell(dollars(usd)),
      cell([
        sessions && button("Diff", id, () => openDiff(id)),
        (isOut(state) || state === "blocked") && button("Retry", id, () => control("retry", {task: id})),
        !isOut(state) && state !== "done" && button("Drop", id, () => confirm(`Drop ${id}?`) && control("drop", {task: id})),
      ].map(action => action && [action, " "])))));
}

function show(board) {
  const {overview: seen, points} = board, {goal} = seen, width = id => byId(id).clientWidth;
  const series = column => points.map(point => [point[0], point[column]]);
  isPaused = seen.running && goal.state === "paused";
  const word = goal.state === "paused" && !isPaused ? "stopped" : goal.state;
  if (team !== seen.team) byId("agents").value = team = seen.team;
  document.title = `${seen.questions.length ? `(${seen.questions.length}) ` : ""}${board.project}: ${word}`;
  byId("where").textContent = [board.project, seen.branch, seen.agent && `agents: ${seen.agent}`, seen.sandbox].filter(Boolean).join(" · ");
  byId("hold").textContent = isPaused ? "Resume" : "Pause";
  byId("spend-title").textContent = seen.spend.tokens ? "Spend" : "Tasks done";
  for (const control of [byId("hold"), ...byId("scale").elements]) control.disabled = !seen.running;

  draw("goal", [goal, word], () => [pill(goal.state, word), html("h1", {}, goal.outcome || board.project), goal.reason && quiet(goal.reason)]);
  draw("calls", [seen.questions, seen.waiting, seen.fallbacks, seen.bad_edits, seen.remote_problems, seen.blocked], () => calls(seen));
  draw("tiles", seen, () => tiles(seen));
  byId("gate").hidden = !seen.gate.runs.length && !seen.gate.queue.length;
  draw("runs", seen.gate.runs, () => runs(seen.gate));
  draw("queue", [seen.gate.queue, seen.queued], () => queue(seen));
  draw("tests", [points, width("tests")], () => overTime(series(1), width("tests"), "done", count));
  draw("spend", [points, width("spend")], () => seen.spend.tokens
    ? overTime(series(3), width("spend"), "working", usd => `$${count(usd)}`)
    : overTime(series(2), width("spend"), "working", count));
  draw("timeline", [board.lanes, board.now, width("timeline")], () => timeline(board.lanes, board.now, width("timeline"), openSession));
  draw("sessions", [board.sessions, board.now], () => sessions(board));
  draw("steers", board.steering, () => Object.entries(board.steering).reverse().map(([note, text]) => html("li", {}, text,
    html("button", {class: "link", "data-key": note, onclick: () => control("revoke", {note})}, "Revoke"))));
  draw("verdicts", board.verdicts, () => board.verdicts.length ? board.verdicts.map(verdictCard) : quiet("No evaluator or judge has answered."));
  draw("task-table", board.tasks, () => taskTable(board));
  draw("graph", [board.graph, width("graph")], () => [graph(board.graph, width("graph"), openSession), board.tasks_left_out && quiet(`${count(board.tasks_left_out)} more are not drawn.`)]);
  document.querySelector("main").ariaBusy = "false";
}

async function refresh() {
  show(await (await fetch("board")).json());
  await refreshSession();
}

async function keepUp() {
  try {
    if (!document.hidden || document.querySelector("main").ariaBusy === "true") await refresh();
  } catch (error) {
    toast("This page has lost touch with swarm, and is out of date. Run `swarm watch --web` again.");
    console.warn(error);
  }
  setTimeout(keepUp, 1000);
}

byId("hold").onclick = () => control(isPaused ? "resume" : "pause");
byId("scale").onsubmit = event => {
  event.preventDefault();
  control("scale", {agents: byId("agents").valueAsNumber});
};
byId("steer").onsubmit = async event => {
  event.preventDefault();
  if (await control("note", {text: byId("steering").value})) byId("steering").value = "";
};
byId("add").onsubmit = async event => {
  event.preventDefault();
  if (await control("add", {text: byId("new-task").value, verify: byId("new-verify").value || null})) byId("add").reset();
};
byId("theme").onclick = () => {
  const {dataset} = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};
keepUp();

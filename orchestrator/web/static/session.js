// One session in a dialog: its transcript, its diff, and the verdicts on it.

import {byId, draw, html, pill, quiet} from "./dom.js";

const dialog = document.querySelector("dialog");
let shown;

export function outcomePill(session) {
  if (!session.outcome) return pill("running");
  if (session.has_landed) return pill("landed");
  const isFault = !["finished", "interrupted", "rate-limited", "budget-spent"].includes(session.outcome);
  return pill(isFault ? "failed" : "", session.outcome);
}

export function verdictCard(verdict) {
  const scores = Object.entries(verdict.scores).map(([name, score]) => `${name} ${score}`).join(", ");
  const attachment = name => html("a", {href: `evidence/${name}`, target: "_blank", "data-key": `${verdict.session} ${name}`},
    /\.(png|jpe?g|gif|webp)$/i.test(name) ? html("img", {src: `evidence/${name}`, alt: name.slice(13)}) : name.slice(13));
  return html("article", {},
    verdict.passes ? pill("pass", "PASS") : pill("failed", "NEEDS_WORK"), " ",
    html("b", {}, verdict.tasks.slice(0, 5).join(", ") || "the goal"),
    html("span", {class: "quiet"}, ` by the ${verdict.role}`, scores && `: ${scores}`),
    html("p", {}, verdict.findings),
    html("div", {class: "shots"}, verdict.evidence.map(attachment)));
}

export const diffBlock = diff => toned(diff, {waiting: /^commit /, working: /^(diff |@@|\+\+\+ |--- )/, done: /^\+/, failed: /^-/});

function toned(text, tones) {
  const block = html("pre");
  for (const line of text.split("\n")) {
    const tone = Object.keys(tones).find(name => tones[name].test(line));
    block.append(tone ? html("span", {class: tone}, `${line}\n`) : `${line}\n`);
  }
  return block;
}

const PARTS = {
  Transcript: ({transcript}) => toned(transcript, {working: /^\$ /, waiting: /^\[swarm\] /, failed: /^\s*(ERROR|CONFLICT) /}),
  Diff: ({diff}) => diff ? diffBlock(diff) : quiet("It has pushed nothing."),
  Verdicts: ({gate, verdicts}) => gate.length + verdicts.length
    ? [gate.map(([hasLanded, text]) => html("article", {}, pill(hasLanded ? "landed" : "refused"), html("p", {}, text))), verdicts.map(verdictCard)]
    : quiet("Nothing has been judged."),
};

function show() {
  const {number, part, detail} = shown, session = detail?.session;
  const choose = name => () => {
    shown.part = name;
    show();
  };
  draw("session-title", [number, session], () => [
    `Session ${number}`,
    session && [html("span", {class: "quiet"}, `${session.agent} on ${session.task ?? session.role}`), outcomePill(session)],
  ]);
  draw("parts", part, () => Object.keys(PARTS).map(name => html("button", {"aria-pressed": name === part, "data-key": name, onclick: choose(name)}, name)));
  draw("part", shown, () => detail ? PARTS[part](detail) : quiet("Loading"));
}

export async function refreshSession() {
  if (!dialog.open || !shown) return;
  const asked = shown;
  asked.detail = await (await fetch(`session/${asked.number}`)).json();
  if (shown) show();
}

/** The same dialog, with what a task has changed. */
export async function openDiff(id, title = id) {
  const answer = await fetch(`task?id=${encodeURIComponent(id)}`), {diff} = answer.ok ? await answer.json() : {};
  shown = null;
  draw("session-title", title, () => title);
  draw("parts", null, () => []);
  draw("part", [id, diff], () => diff ? diffBlock(diff) : quiet("It has changed nothing so far."));
  dialog.showModal();
}

export function openSession(number) {
  shown = {number, part: "Transcript"};
  show();
  dialog.showModal();
  refreshSession();
}

// A player's page. It draws whatever screen the host has published last.

import { connect } from "./earshot.js";

/** @type {(id: string) => any} */
const $ = (id) => document.getElementById(id);

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(refusal?: Error) => Promise<string>} */
function askForName(refusal) {
  $("status").textContent = refusal?.message ?? "";
  $("door").hidden = false;
  return new Promise((resolve) => {
    $("door").onsubmit = (event) => {
      event.preventDefault();
      $("door").hidden = true;
      resolve($("name").value);
    };
  });
}

const room = await connect({ name: askForName }).catch((error) => {
  $("status").textContent = error.message;
  throw error;
});
let screen;
let drawn;
let picked = { round: 0, choice: -1 };

/** @param {number} choice */
async function pick(choice) {
  picked = { round: screen.round, choice };
  draw();
  const answer = { choice, time: room.clock.now() };
  if (!(await room.request("answer", answer, { timeout: 20_000 }).catch(() => false))) picked.round = 0;
  draw();
}

function draw() {
  const { stage, round, rounds, question, choices, rightChoice, scores } = screen;
  const mine = scores.find(({ id }) => id === room.me.id);
  const myChoice = mine?.choice ?? (picked.round === round ? picked.choice : undefined);
  const isOpen = stage === "asking" && !mine?.hasAnswered && myChoice === undefined;
  const isPlaying = stage === "asking" || stage === "revealing";
  const verdict = mine?.gain ? `Right! +${mine.gain}` : myChoice === undefined ? "Time is up." : "Not this time.";
  const trouble = {
    interrupted: "Reconnecting…",
    otherTab: "You are playing in another tab.",
    hostLeft: "The quiz has ended.",
    closed: "You are out of the quiz.",
  };

  $("round").textContent = isPlaying ? `Question ${round} of ${rounds}` : "Quiz";
  $("me").textContent = `${room.me.name} · ${mine?.points ?? 0}`;
  $("title").textContent = isPlaying ? question : stage === "lobby" ? "You are in!" : `${scores[0]?.name} wins!`;
  $("status").textContent =
    trouble[room.state] ??
    { lobby: "The quiz starts in a moment.", asking: isOpen ? "" : "Your answer is in.", revealing: verdict }[stage] ??
    "";

  // Buttons that were replaced whenever someone answers would lose a tap that is under way.
  if (drawn !== (drawn = `${stage} ${round} ${isOpen} ${myChoice}`)) {
    const look = (index) => (index === rightChoice ? "right" : index === myChoice ? "mine" : "");
    const buttons = choices.map((text, index) =>
      make("button", { className: look(index), disabled: !isOpen, onclick: () => pick(index) }, text),
    );
    $("choices").replaceChildren(...(isPlaying ? buttons : []));
  }
  const rows = scores.map((score) =>
    make("li", { className: score === mine ? "mine" : "" }, make("bdi", {}, score.name), make("b", {}, score.points)),
  );
  $("scores").replaceChildren(...(stage === "asking" ? [] : rows));
}

room.topic("screen", { keeping: "newest" }).subscribe((published, sender) => {
  if (sender !== room.host) return;
  screen = published;
  if (screen.stage === "lobby") picked.round = 0;
  draw();
});
room.on("state", () => screen && draw());
setInterval(
  () => ($("time").value = screen?.stage === "asking" ? room.clock.millisecondsUntil(screen.deadline) : 0),
  100,
);

import { expect, test } from "vitest";
import { Interview } from "../../extension/subagents/interview.ts";

const QUESTIONS = [
  { id: " db ", type: "single", question: "Which?", options: [" SQLite ", { label: "Postgres", cost: 2 }] },
  { id: "os", type: "multi", question: "Where?", options: ["Linux", "macOS"] },
  { id: "why", type: "text", question: "Why?", context: "For the log" },
  { id: "shot", type: "image", question: "A screenshot?" },
  { id: "note", type: "info", question: "Tests pass." },
];
const interview = new Interview({ title: "Storage", questions: QUESTIONS, urgency: "high" });
const reply = (...responses: unknown[]) => JSON.stringify({ responses });
const one = (changes: object) => ({ questions: [{ id: "a", type: "text", question: "Q?", ...changes }] });

test.each([
  [undefined, "at least one question"],
  [{ questions: [] }, "at least one question"],
  [{ ...one({}), title: 1 }, "interview.title"],
  [{ ...one({}), description: [] }, "interview.description"],
  [{ questions: ["Why?"] }, "questions[0] must be an object"],
  [one({ id: " " }), "needs an id"],
  [{ questions: [QUESTIONS[0], { ...QUESTIONS[1], id: "db" }] }, 'questions[1] repeats the id "db"'],
  [one({ type: "choice" }), "single, multi, text, image, info"],
  [one({ question: "" }), "needs its text"],
  [one({ context: 3 }), "questions[0].context"],
  [one({ type: "single" }), "needs options"],
  [one({ type: "multi", options: [] }), "needs options"],
  [one({ type: "multi", options: ["a", { label: " " }] }), "options[1]"],
  [one({ options: ["a"] }), "takes no options"],
])("the interview %j is refused: %s", (written, words) => {
  expect(() => new Interview(written)).toThrow(words);
});

test("the supervisor reads every key, known or not, and how to answer", () => {
  expect(interview.text).toMatch(/"cost":2.*"urgency":"high".*\n.*"responses"/);
});

test("answers are checked by type, labels are trimmed, and questions may be skipped", () => {
  const responses = [
    { id: "db", value: "Postgres" },
    { id: "os", value: [] },
    { id: "why", value: " as typed " },
    { id: "shot", value: "a.png" },
  ];
  expect(interview.read(reply(...responses))).toEqual({ responses });
  expect(interview.read(reply({ id: " os", value: [" Linux "] }))).toEqual({
    responses: [{ id: "os", value: ["Linux"] }],
  });
});

const FENCE = "```";
const CODE = { id: "why", value: `Use\n${FENCE}\nmake\n${FENCE}` };
const PLAIN = { id: "db", value: "SQLite" };

test.each([
  [`Here:\n${FENCE}json\n${reply(PLAIN)}\n${FENCE}\nand\n${FENCE}\n{}\n${FENCE}`, PLAIN],
  [`${FENCE}\r\n${reply(PLAIN)}\r\n${FENCE}\r\n`, PLAIN],
  [`Here: ${FENCE}JSON\n${reply(PLAIN)}\n${FENCE}`, PLAIN],
  [`Here: ${FENCE}json ${reply(PLAIN)}${FENCE} done`, PLAIN],
  [`${FENCE}sh\nmake\n${FENCE}\n${FENCE}json\n${reply(PLAIN)}\n${FENCE}`, PLAIN],
  [`\ufeff ${reply(CODE)}\n`, CODE],
  [`${FENCE}json\n${reply(CODE)}\n${FENCE}`, CODE],
])("the JSON is found in %j", (answer, response) => {
  expect(interview.read(answer)).toEqual({ responses: [response] });
});

test("an answer in words is no error", () => {
  expect(interview.read("SQLite, on {both} systems.")).toBeUndefined();
  expect(interview.read(`Run\n${FENCE}\nmake\n${FENCE}`)).toBeUndefined();
});

test.each([
  ['{"responses": [', "not valid JSON"],
  ["[]", "no responses list"],
  [reply("db"), "responses[0].id"],
  [reply({ id: "other", value: "x" }), "responses[0].id"],
  [reply({ id: "note", value: "x" }), "responses[0].id"],
  [reply(PLAIN, PLAIN), "a second time"],
  [reply({ id: "db" }), 'from "SQLite", "Postgres"'],
  [reply({ id: "db", value: "sqlite" }), 'from "SQLite", "Postgres"'],
  [reply({ id: "os", value: "Linux" }), "a list of labels"],
  [reply({ id: "os", value: ["BSD"] }), 'from "Linux", "macOS"'],
  [reply({ id: "why", value: 1 }), "must be a string"],
])("the reply %s is refused: %s", (answer, words) => {
  expect(() => interview.read(answer)).toThrow(words);
});

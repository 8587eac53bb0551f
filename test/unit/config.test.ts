import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { agentDirFor, pipeName } from "../../broker/process/paths.ts";
import { loadConfig, parseSettings } from "../../config.ts";
import { useSandbox } from "../support/index.ts";

const parse = (text: string) => parseSettings(Buffer.from(text));
const SAFE = { inboundTrigger: "never", confirmSend: true };
const EVERY_KEY = {
  enabled: true,
  brokerCommand: "bun",
  brokerArgs: [],
  confirmSend: true,
  inboundTrigger: "replies",
  replyHint: false,
  courtesyLimit: 3,
  notify: false,
  status: "on call",
  stableId: "desk",
  projectLauncher: "tmux new-window pi",
};

test("every key is read, with or without a byte-order mark, CRLF, odd case and stray spaces", () => {
  const clean = JSON.stringify(EVERY_KEY, null, 2);
  const untidy = `\ufeff${clean.replaceAll("\n", " \r\n").replace("inboundTrigger", " InboundTrigger").replace("replies", "Replies ").replace('"desk', '" desk')}\r\n`;
  for (const text of [clean, untidy]) expect(parse(text)).toEqual({ settings: EVERY_KEY, problems: [] });
});

test.each([
  ["{", "not valid JSON"],
  ["", "not valid JSON"],
  ["[]", "one object"],
  ['{"inboundTrigger":"sometimes"}', '"always", "replies" or "never"'],
  ['{"confirmSend":"false"}', "true or false"],
  ['{"confirmSnd":true}', "is not a setting"],
  ['{"status":"a","Status":"b"}', "given twice"],
  ['{"brokerArgs":"tsx"}', "a list"],
  ['{"stableId":"oqs1.x"}', "oqs1."],
])("%s falls back to the safe settings, and says why", (text, cause) => {
  expect(parse(text)).toMatchObject({
    settings: { ...SAFE, enabled: true },
    problems: [expect.stringContaining(cause)],
  });
});

test.each([
  ['{"inbound_trigger":"never"}', "inboundTrigger"],
  ['{"inbondTriger":"never"}', "inboundTrigger"],
  ['{"trigger":"never"}', "inboundTrigger"],
  ['{"parley":{"inboundTrigger":"never"}}', "inboundTrigger"],
  ['{"comfirmSends":true}', "confirmSend"],
  ['{"confirm":true}', "confirmSend"],
  ['{"enabeld":false}', "enabled"],
  ['{"disabled":true}', "enabled"],
])("%s was meant to restrict parley, so it gets the safe settings", (text, meant) => {
  expect(parse(text)).toMatchObject({ settings: SAFE, problems: [expect.stringContaining(`did you mean "${meant}"`)] });
});

test.each(["//", "_comment", "// inboundTrigger", "replyHnt", "theme", ""])(
  "the unknown key %j is only a warning",
  async (key) => {
    const sandbox = await useSandbox();
    sandbox.config({ [key]: "a note", status: "on call" });
    expect(loadConfig(sandbox.env)).toMatchObject({
      inboundTrigger: "always",
      confirmSend: false,
      status: "on call",
      problems: [],
      warnings: [expect.stringContaining(`ignored "${key}"`)],
    });
  },
);

test("a valid enabled: false stands beside an invalid value, and toolVisibility is ignored", () => {
  expect(parse('{"enabled":false,"replyHint":3}').settings).toMatchObject({ ...SAFE, enabled: false });
  expect(parse('{"toolVisibility":7}')).toEqual(parse("{}"));
});

test("no file gives the defaults, and an unreadable one the safe settings", async () => {
  const { env, runtimeDir } = await useSandbox();
  expect(loadConfig(env)).toMatchObject({
    enabled: true,
    confirmSend: false,
    inboundTrigger: "always",
    replyHint: true,
    courtesyLimit: 8,
    notify: true,
    askTimeoutMs: 600_000,
    liveness: { intervalMs: 30_000, timeoutMs: 5000 },
    problems: [],
  });
  mkdirSync(join(runtimeDir, "config.json"), { recursive: true });
  expect(loadConfig(env)).toMatchObject({ ...SAFE, problems: [expect.stringMatching(/config.json.*EISDIR/)] });
});

test("the environment wins over the file, is trimmed, and blank means unset", async () => {
  const sandbox = await useSandbox();
  sandbox.config(EVERY_KEY);
  const load = (env: object) => loadConfig({ ...sandbox.env, ...env });
  expect(
    load({
      PI_PARLEY_STABLE_ID: " laptop ",
      PI_PARLEY_SCOPE_ID: " team ",
      PI_PARLEY_PROJECT_LAUNCHER: "open",
      PI_BIN: "pi2",
    }),
  ).toMatchObject({ stableId: "laptop", scope: "team", projectLauncher: "open", piCommand: "pi2" });
  expect(load({ PI_PARLEY_STABLE_ID: " ", PI_PARLEY_SCOPE_ID: " " })).toMatchObject({
    stableId: "desk",
    scope: undefined,
    enabled: true,
  });
  expect(load({ PI_PARLEY_LIVENESS_INTERVAL_MS: "100" }).liveness).toEqual({ intervalMs: 100, timeoutMs: 100 });
  expect(load({ PI_PARLEY_ASK_TIMEOUT_MS: "10s" })).toMatchObject({
    askTimeoutMs: 600_000,
    problems: [expect.stringContaining("PI_PARLEY_ASK_TIMEOUT_MS")],
  });
  expect(load({ PI_PARLEY_SCOPE_ID: "x".repeat(257) })).toMatchObject({
    enabled: false,
    problems: [expect.stringContaining("256")],
  });
});

test("the agent directory follows Pi's rules, and Windows gets a pipe for each", () => {
  expect(agentDirFor({})).toBe(join(homedir(), ".pi/agent"));
  expect(agentDirFor({ PI_CODING_AGENT_DIR: "~/other" })).toBe(join(homedir(), "other"));
  expect(agentDirFor({ PI_CODING_AGENT_DIR: "here" }, "/work")).toBe(resolve("/work/here"));
  expect(pipeName("C:\\a")).toBe(pipeName("c:/A/"));
  expect(pipeName("C:\\a")).not.toBe(pipeName("C:\\b"));
});

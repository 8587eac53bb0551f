import { expect, test } from "vitest";
import { loadConfig, parseSettings } from "../../config.ts";
import { anyText, fc } from "./seeded.ts";

const parse = (text: string) => parseSettings(Buffer.from(text));
const DEFAULTS = parse("{}").settings;
const STRICTEST = { inboundTrigger: "never", confirmSend: true };
const KEYS = [...Object.keys(DEFAULTS), "status", "stableId", "projectLauncher"];

const word = fc.stringMatching(/^[a-z][a-z é世-]{0,20}[a-z]$/);
const validSettings = fc.record(
  {
    enabled: fc.boolean(),
    confirmSend: fc.boolean(),
    replyHint: fc.boolean(),
    notify: fc.boolean(),
    brokerCommand: word,
    brokerArgs: fc.array(anyText),
    inboundTrigger: fc.constantFrom("always", "replies", "never"),
    courtesyLimit: fc.nat(),
    status: word,
    stableId: fc.stringMatching(/^[a-z-]{1,20}$/),
    projectLauncher: word,
  },
  { requiredKeys: [] },
);

test("valid settings are read the same however the file was saved", async () => {
  const style = fc.record({
    mark: fc.boolean(),
    crlf: fc.boolean(),
    upper: fc.boolean(),
    pad: fc.constantFrom("", " ", "\t"),
  });
  await fc.assert(
    fc.property(validSettings, style, (settings, { mark, crlf, upper, pad }) => {
      const written = Object.entries(settings).map(([key, value]) => [
        pad + (upper ? key.toUpperCase() : key),
        typeof value === "string" ? value + pad : value,
      ]);
      const text = JSON.stringify(Object.fromEntries(written), null, 2).replaceAll("\n", crlf ? "\r\n" : "\n");
      expect(parse((mark ? "\ufeff" : "") + text)).toEqual({ settings: { ...DEFAULTS, ...settings }, problems: [] });
    }),
  );
});

test("a file that is cut short anywhere gives the strictest settings", async () => {
  await fc.assert(
    fc.property(validSettings, fc.nat(), (settings, cut) => {
      const data = Buffer.from(JSON.stringify(settings));
      expect(parseSettings(data.subarray(0, cut % data.length))).toEqual({
        settings: { ...DEFAULTS, ...STRICTEST },
        problems: [expect.stringContaining("not valid JSON")],
      });
    }),
  );
});

test("one bad value is named, and the other settings stand", async () => {
  const neverValid = fc.constantFrom({}, [1], -1, 0.5);
  await fc.assert(
    fc.property(validSettings, fc.constantFrom(...KEYS), neverValid, (settings, key, bad) => {
      expect(parse(JSON.stringify({ ...settings, [key]: bad }))).toEqual({
        settings: { ...DEFAULTS, ...settings, [key]: DEFAULTS[key], ...STRICTEST },
        problems: [expect.stringContaining(`"${key}" must be`)],
      });
    }),
  );
});

test("any file gives settings that are themselves valid, and problems that are safe to print", async () => {
  const key = fc.oneof(fc.constantFrom(...KEYS, "__proto__", "constructor"), anyText);
  const json = fc.oneof(fc.jsonValue(), fc.dictionary(key, fc.oneof(fc.jsonValue(), anyText)));
  const file = fc.oneof(
    fc.uint8Array(),
    json.map((value) => Buffer.from(JSON.stringify(value))),
  );
  await fc.assert(
    fc.property(file, (bytes) => {
      const { settings, problems, unknownKeys } = parseSettings(bytes);
      expect(parse(JSON.stringify(settings))).toEqual({ settings, problems: [] });
      if (problems.length > 0) expect(settings).toMatchObject(STRICTEST);
      expect(`${problems}${unknownKeys}`).not.toMatch(/\p{Cc}/u);
    }),
  );
});

test("any environment gives timers that Node can set, and never drops a scope in silence", async () => {
  const value = fc.oneof(anyText, fc.double().map(String), fc.integer().map(String), fc.constant("s".repeat(300)));
  const variables = fc.record({
    PI_PARLEY_SCOPE_ID: value,
    PI_PARLEY_ASK_TIMEOUT_MS: value,
    PI_PARLEY_LIVENESS_INTERVAL_MS: value,
    PI_PARLEY_LIVENESS_TIMEOUT_MS: value,
  });
  await fc.assert(
    fc.property(variables, (env) => {
      const { askTimeoutMs, liveness, enabled, scope } = loadConfig({ ...env, PI_CODING_AGENT_DIR: "/no/such/agent" });
      for (const ms of [askTimeoutMs, liveness.intervalMs, liveness.timeoutMs])
        expect(Number.isInteger(ms) && ms > 0 && ms < 2 ** 31).toBe(true);
      if (enabled) expect(scope ?? "").toBe(env.PI_PARLEY_SCOPE_ID.trim());
    }),
  );
});

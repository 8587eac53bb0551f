import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runtimePaths } from "../../broker/process/paths.ts";
import { LogFeed } from "../../extension/terminal/log-feed.ts";
import { OwnHistory } from "../../extension/terminal/own-history.ts";
import { systemClock } from "../../lib/clock.ts";
import { LogView } from "../../ui/log-view.ts";
import { SessionFile } from "../log/sessions.ts";
import { readEntries } from "../support/session-file.ts";
import { until } from "../support/wait.ts";
import { meet } from "./meet.ts";
import { KEY, screen, shown } from "./screen.ts";

function histories(...names: string[]) {
  const dir = mkdtempSync(join(tmpdir(), "parley-log-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return { paths: runtimePaths(dir), files: names.map((name) => new SessionFile(dir, name)) };
}

test("the log opens at its end, scrolls, filters, follows and reaches further back", async () => {
  const { paths, files } = histories("a", "b", "c");
  const [a, b, c] = files;
  c.now = a.now = Date.now() - 3 * 86_400_000;
  c.tell(a, "old", "from last week");
  a.now = Date.now();
  for (let index = 1; index <= 40; index++) a.tell(b, `m${index}`, `body ${index}.`);
  const own = new OwnHistory({ getEntries: () => [], getLeafId: () => null }, a.party, { paths });
  const feed = new LogFeed(own, systemClock, () => {});
  onTestFinished(() => feed.stop());
  const view = new LogView(screen, feed, () => {});
  const sees = (pattern: RegExp, ...keys: string[]) => {
    for (const key of keys) view.handleInput(key);
    return until(
      () => pattern.test(shown(view)) && shown(view),
      () => `${pattern} in\n${shown(view)}`,
    );
  };

  expect(await sees(/a → b {2}note.*body 40\..*40 messages/s)).not.toContain("body 20.");
  await sees(/body 1\./, ...Array(5).fill(KEY.pageUp));
  b.now = a.now;
  b.tell(a, "r", "Réponse", { kind: "answer", replyTo: "m40" });
  expect(await sees(/body 1\..*41 messages/s)).not.toContain("Réponse");
  await sees(/b → a {2}answer.*↳ re: body 40\..*Réponse/s, ...Array(5).fill(KEY.pageDown));
  await sees(/Réponse.* 1 message /s, ..."answer RÉP");
  await sees(/No message matches \(last day\)/, "\x15", ..."week");
  await sees(/last week.*c → a.*from last week/s, KEY.tab);
});

test("the composer shows the last exchanges with its session, and no others", async () => {
  const { person, press } = await meet("builder");
  const [planner, builder, other] = histories("planner", "builder", "other").files;
  for (const text of ["first", "second", "third", "fourth"]) planner.tell(builder, text, text);
  builder.tell(other, "unseen", "unseen");
  builder.now = planner.now;
  builder.tell(planner, "fifth", "fifth");
  other.tell(planner, "aside", "aside");
  person.entries.push(...readEntries(planner.path));
  const sees = await press(KEY.enter);
  expect(sees).toMatch(/\d\d:\d\d planner: second.*planner: fourth.*builder: fifth/s);
  expect(sees).not.toMatch(/first|aside|unseen/);
});

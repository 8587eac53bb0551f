import { expect, test } from "vitest";
import { Journal } from "../../broker/store/journal.ts";
import type { Line } from "../../broker/store/journal-lines.ts";
import { MemoryDisk } from "../support/memory/disk.ts";
import { anyText, fc } from "./seeded.ts";

const NAME = "journal";
const NEWLINE = 0x0a;

const body = fc.option(
  anyText.map((text) => text.replaceAll("\n", " ")),
  { nil: undefined },
);
const anyLine = fc.tuple(fc.record({ text: anyText }, { noNullPrototype: true }), body);
const anyLines = fc.array(anyLine, { minLength: 1 });

/** A journal whose state is the list of all its records. */
function open(disk: MemoryDisk) {
  const lines: Line<unknown>[] = [];
  const journal = new Journal(disk, NAME, 1, {
    apply: (record, body) => lines.push([record, body]),
    snapshot: () => lines,
  });
  journal.load();
  return { journal, lines };
}

function written(lines: Line<unknown>[]) {
  const disk = new MemoryDisk();
  const { journal } = open(disk);
  for (const line of lines) journal.commit(...line);
  return { disk, journal, data: disk.read(NAME) as Buffer };
}

const newlinesIn = (data: Buffer) => data.filter((byte) => byte === NEWLINE).length;

test("what was committed is read back, before and after a rewrite", async () => {
  await fc.assert(
    fc.property(anyLines, (lines) => {
      const { disk, journal } = written(lines);
      expect(open(disk).lines).toEqual(lines);
      journal.rewrite();
      expect(open(disk).lines).toEqual(lines);
    }),
  );
});

test("a file cut at any byte gives its whole records, is no problem, and takes more", async () => {
  await fc.assert(
    fc.property(anyLines, fc.nat(), anyLine, (lines, cut, next) => {
      const { disk, data } = written(lines);
      disk.truncate(NAME, cut % data.length);
      const whole = lines.slice(0, Math.max(0, newlinesIn(disk.read(NAME) as Buffer) - 1));
      open(disk).journal.commit(...next);
      const reopened = open(disk);
      expect(reopened.lines).toEqual([...whole, next]);
      expect(reopened.journal.problem).toBeUndefined();
    }),
  );
});

test("any changed byte is reported, keeps the file, and costs only the records that it touches", async () => {
  const place = fc.oneof(fc.nat(), fc.constant(-1));
  await fc.assert(
    fc.property(anyLines, place, fc.integer({ min: 1, max: 255 }), (lines, place, flip) => {
      const { disk, data } = written(lines);
      const at = (place + data.length) % data.length;
      const hit = newlinesIn(data.subarray(0, at)) - 1;
      const joinsTwo = data[at] === NEWLINE;
      data[at] ^= flip;
      disk.replace(NAME, [data]);
      const reopened = open(disk);
      expect(reopened.journal.problem).toContain("damaged");
      expect(reopened.lines).toEqual(lines.filter((_, index) => index !== hit && !(joinsTwo && index === hit + 1)));
      reopened.journal.flush();
      expect(disk.list().map((name) => disk.read(name))).toContainEqual(data);
    }),
  );
});

test("a file of other bytes is damage, never emptiness", async () => {
  const bytes = fc.oneof(
    fc.uint8Array({ minLength: 16 }),
    fc.nat(100).map((length) => new Uint8Array(length + 1)),
  );
  await fc.assert(
    fc.property(bytes, (bytes) => {
      const disk = new MemoryDisk();
      disk.replace(NAME, [Buffer.from(bytes)]);
      const { journal, lines } = open(disk);
      expect(lines).toEqual([]);
      expect(journal.problem).toContain("damaged");
    }),
  );
});

test("whichever writes fail, the file holds exactly the commits that returned", async () => {
  const steps = fc.array(fc.tuple(anyLine, fc.constantFrom("none", "append", "truncate"), fc.boolean()));
  await fc.assert(
    fc.property(steps, (steps) => {
      const disk = new MemoryDisk();
      let { journal } = open(disk);
      const committed: Line<unknown>[] = [];
      for (const [line, failing, restarts] of steps) {
        disk.beforeWrite = (operation) => {
          if (operation === failing) throw new Error("EIO");
        };
        try {
          journal.commit(...line);
          committed.push(line);
        } catch (error) {
          expect(error).toMatchObject({ code: "E_STORAGE", message: expect.stringContaining("EIO") });
        }
        if (restarts) journal = open(disk).journal;
      }
      expect(open(disk)).toMatchObject({ lines: committed, journal: { problem: undefined } });
    }),
  );
});

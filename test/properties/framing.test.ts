import { expect, test } from "vitest";
import { encodeFrames, FrameReader, HEADER_BYTES } from "../../broker/protocol/framing.ts";
import { anyText, fc } from "./seeded.ts";

const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

/** Feeds the bytes in chunks of these sizes, over and over, until the reader objects. */
function read(data: Buffer, sizes: number[], maxBytes = 4096) {
  const frames: string[] = [];
  const reader = new FrameReader(maxBytes, (frame) => frames.push(frame));
  let problem: string | undefined;
  for (let at = 0, turn = 0; at < data.length && !problem; turn++) {
    const end = at + sizes[turn % sizes.length];
    problem = reader.push(data.subarray(at, end));
    at = end;
  }
  return { frames, problem };
}

test("frames come out as they went in, however the stream is cut up", async () => {
  await fc.assert(
    fc.property(fc.array(anyText), chunkSizes, (frames, sizes) => {
      expect(read(encodeFrames(frames), sizes)).toEqual({ frames });
    }),
  );
});

test("a stream that stops short gives every whole frame, and no part of the next", async () => {
  await fc.assert(
    fc.property(fc.array(anyText), anyText, fc.nat(), chunkSizes, (frames, last, cut, sizes) => {
      const partial = encodeFrames([last]);
      const data = Buffer.concat([encodeFrames(frames), partial.subarray(0, cut % partial.length)]);
      expect(read(data, sizes)).toEqual({ frames });
    }),
  );
});

test("the limit is exact, and a frame over it is refused from its header alone", async () => {
  await fc.assert(
    fc.property(fc.array(anyText, { minLength: 1 }), chunkSizes, (frames, sizes) => {
      const limit = Math.max(...frames.map((frame) => Buffer.byteLength(frame)));
      const header = encodeFrames(["x".repeat(limit + 1)]).subarray(0, HEADER_BYTES);
      expect(read(Buffer.concat([encodeFrames(frames), header]), sizes, limit)).toEqual({
        frames,
        problem: expect.stringContaining(`${limit + 1} bytes`),
      });
    }),
  );
});

test("any bytes give the same result in pieces as at once", async () => {
  const mostlyZeros = fc.array(fc.oneof({ arbitrary: fc.constant(0), weight: 4 }, fc.nat(8), fc.nat(255)), {
    size: "medium",
  });
  await fc.assert(
    fc.property(mostlyZeros, chunkSizes, (bytes, sizes) => {
      expect(read(Buffer.from(bytes), sizes)).toEqual(read(Buffer.from(bytes), [bytes.length]));
    }),
  );
});

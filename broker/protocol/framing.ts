/** A frame is a 4-byte big-endian length and that many bytes of UTF-8 JSON. */
export const HEADER_BYTES = 4;

export function encodeFrames(frames: readonly string[]): Buffer {
  let length = 0;
  for (const frame of frames) length += HEADER_BYTES + Buffer.byteLength(frame);
  const data = Buffer.allocUnsafe(length);
  let at = 0;
  for (const frame of frames) {
    const bytes = data.write(frame, at + HEADER_BYTES);
    at = data.writeUInt32BE(bytes, at) + bytes;
  }
  return data;
}

/** Cuts a byte stream into frames, in time linear in its length however it is fragmented. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private buffered = 0;
  private needed = HEADER_BYTES;

  constructor(
    private readonly maxBytes: number,
    private readonly onFrame: (frame: string) => void,
  ) {}

  /** Returns what is wrong with the stream, as soon as a header shows it. Nothing can be read after that. */
  push(chunk: Buffer): string | undefined {
    this.buffered += chunk.length;
    if (this.buffered < this.needed) {
      this.chunks.push(chunk);
      return undefined;
    }
    const data = this.chunks.length === 0 ? chunk : Buffer.concat([...this.chunks, chunk], this.buffered);
    let at = 0;
    this.needed = HEADER_BYTES;
    while (data.length - at >= HEADER_BYTES) {
      const length = data.readUInt32BE(at);
      if (length > this.maxBytes) return `A frame of ${length} bytes is over the limit of ${this.maxBytes}.`;
      const end = at + HEADER_BYTES + length;
      if (end > data.length) {
        this.needed = end - at;
        break;
      }
      this.onFrame(data.toString("utf8", at + HEADER_BYTES, end));
      at = end;
    }
    this.buffered = data.length - at;
    this.chunks = this.buffered === 0 ? [] : [data.subarray(at)];
    return undefined;
  }
}

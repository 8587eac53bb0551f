import { closeSync, fdatasyncSync, openSync, renameSync, rmSync, writeSync } from "node:fs";

export const PARTIAL_SUFFIX = ".partial";

/** Readers see the old file or the new one, never a part. Only one process may write `path`. */
export function replaceFile(path: string, chunks: Iterable<Buffer>, { flush = false } = {}): void {
  const partial = path + PARTIAL_SUFFIX;
  const descriptor = openSync(partial, "w", 0o600);
  try {
    try {
      for (const chunk of chunks) writeAll(descriptor, chunk);
      if (flush) fdatasyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
}

/** A write to a disk that is filling up comes back short. The next one names the cause. */
export function writeAll(descriptor: number, data: Buffer): void {
  for (let done = 0; done < data.length; ) done += writeSync(descriptor, data, done);
}

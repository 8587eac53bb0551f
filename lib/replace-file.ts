/** Replacing and removing files, also on Windows, where another program's open handle blocks a rename or a delete. */
import * as fs from "node:fs";
import { join } from "node:path";
import { randomId } from "./ids.ts";

/** A file that is not finished, or is on its way out. */
export const PARTIAL_SUFFIX = ".partial";
/** A finished file that is being copied over the one that it replaces. */
const COMPLETE_SUFFIX = ".complete";

/**
 * Replaces a file whole, whenever the process is killed. Only one process may write `path`. On Windows, a file that
 * another program has open is overwritten in place, and after a kill `finishReplacements` completes that.
 */
export function replaceFile(path: string, chunks: Iterable<Buffer>, { flush = false } = {}): void {
  const partial = path + PARTIAL_SUFFIX;
  const descriptor = fs.openSync(partial, "w", 0o600);
  try {
    try {
      for (const chunk of chunks) writeAll(descriptor, chunk);
      if (flush) fs.fdatasyncSync(descriptor);
    } finally {
      fs.closeSync(descriptor);
    }
    moveOver(partial, path);
  } catch (error) {
    removeFile(partial);
    throw error;
  }
}

/** Clears up after a process that was killed in `replaceFile`. Only the writer of these files may call it. */
export function finishReplacements(dir: string): void {
  for (const name of fs.readdirSync(dir)) {
    const path = join(dir, name);
    if (name.endsWith(COMPLETE_SUFFIX)) {
      if (fs.statSync(path).size > 0) overwrite(path.slice(0, -COMPLETE_SUFFIX.length), fs.readFileSync(path));
      removeFile(path);
    } else if (name.endsWith(PARTIAL_SUFFIX)) removeFile(path);
  }
}

/** Does nothing when the file is absent. On Windows, a file that another program will not let go of is left empty. */
export function removeFile(path: string): void {
  try {
    if (process.platform === "win32") removeOnWindows(path);
    else fs.unlinkSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}

/** A write to a disk that is filling up comes back short. The next one names the cause. */
export function writeAll(descriptor: number, data: Buffer): void {
  for (let done = 0; done < data.length;) done += fs.writeSync(descriptor, data, done);
}

function moveOver(partial: string, path: string): void {
  try {
    fs.renameSync(partial, path);
  } catch (error) {
    if (!isHeldOpen(error)) throw error;
    const complete = path + COMPLETE_SUFFIX;
    fs.renameSync(partial, complete);
    try {
      overwrite(path, fs.readFileSync(complete));
    } finally {
      removeFile(complete);
    }
  }
}

/** Writes before it truncates, so that a full disk cannot leave the file empty. */
function overwrite(path: string, data: Buffer): void {
  const descriptor = fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_CREAT, 0o600);
  try {
    writeAll(descriptor, data);
    fs.ftruncateSync(descriptor, data.length);
    fs.fdatasyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** A deleted file can keep its name and its contents until its last reader closes it, so both are taken away first. */
function removeOnWindows(path: string): void {
  const aside = `${path}.${randomId()}${PARTIAL_SUFFIX}`;
  try {
    fs.renameSync(path, aside);
  } catch (error) {
    if (!isHeldOpen(error)) throw error;
    fs.truncateSync(path);
    return;
  }
  try {
    fs.truncateSync(aside);
  } catch (error) {
    // The reader allows no writes. The contents go when it closes the file.
    if (!isHeldOpen(error)) throw error;
  }
  fs.unlinkSync(aside);
}

function isHeldOpen(error: unknown): boolean {
  return process.platform === "win32" && ["EPERM", "EBUSY"].includes((error as NodeJS.ErrnoException).code ?? "");
}

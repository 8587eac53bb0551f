import { mkdtempSync, rmdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** The size of `sun_path` on macOS, less its terminator. Longer paths are cut short without an error. */
const MAX_SOCKET_PATH_BYTES = 103;

/** Calls `use` with a path to the socket that is short enough. It must bind or connect before it returns. */
export function withShortPath<T>(socket: string, use: (path: string) => T): T {
  if (process.platform === "win32" || Buffer.byteLength(socket) <= MAX_SOCKET_PATH_BYTES) return use(socket);
  // It uses /tmp, because the configured temporary directory may be too long as well.
  const dir = mkdtempSync("/tmp/pi-parley-");
  const link = join(dir, "d");
  try {
    symlinkSync(dirname(socket), link);
    return use(join(link, basename(socket)));
  } finally {
    rmSync(link, { force: true });
    rmdirSync(dir);
  }
}

import { INSTALL_ADVICE } from "../broker/spawn.ts";
import { ParleyError } from "../types.ts";

/** As `tryProcessLock`. The native addon is loaded late, so that a broken install gets its cure and not a stack. */
export async function tryLock(path: string): Promise<(() => void) | undefined> {
  const { tryProcessLock } = await import("../broker/process-lock.ts").catch(() => {
    throw new ParleyError("E_NOT_CONNECTED", `Parley cannot run. ${INSTALL_ADVICE}`);
  });
  return tryProcessLock(path);
}

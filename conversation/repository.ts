import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";

export interface Repository {
  /** The top of this working tree. */
  root: string;
  /** Where this working tree keeps its HEAD. */
  gitDir: string;
  /** The same for every working tree of one repository. */
  commonDir: string;
}

/** The git repository that holds a directory. It reads git's files, because starting git could run a project's hooks. */
export function findRepository(directory: string): Repository | undefined {
  if (!isAbsolute(directory)) return undefined;
  const marker = join(directory, ".git");
  try {
    const gitDir = statSync(marker).isDirectory() ? marker : resolve(directory, read(marker).replace(/^gitdir: /, ""));
    if (read(join(gitDir, "HEAD")))
      return {
        root: directory,
        gitDir,
        commonDir: realpathSync.native(resolve(gitDir, read(join(gitDir, "commondir")))),
      };
  } catch {
    // There is no repository at this level.
  }
  return dirname(directory) === directory ? undefined : findRepository(dirname(directory));
}

/** The branch, or the start of the commit when HEAD is detached. */
export function branchOf({ gitDir }: Repository): string | undefined {
  const [, branch, commit] = /^ref: refs\/heads\/(.+)|^([0-9a-f]{7})/.exec(read(join(gitDir, "HEAD"))) ?? [];
  // A repository that uses reftable keeps this placeholder in the file.
  return branch === ".invalid" ? undefined : (branch ?? commit);
}

/** Empty for anything but a small regular file. */
function read(path: string): string {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size < 8192 ? readFileSync(path, "utf8").trim() : "";
  } catch {
    return "";
  }
}

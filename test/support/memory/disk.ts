import type { Disk } from "../../../broker/store/disk.ts";

export class MemoryDisk implements Disk {
  readonly #files = new Map<string, Buffer[]>();
  /** Called before every write. If it throws, the write fails, and an append leaves half of its bytes. */
  beforeWrite: (operation: "append" | "truncate" | "overwrite" | "replace" | "remove" | "flush", name: string) => void =
    () => {};

  /** From now on, every write that needs room fails. */
  fill(): void {
    this.beforeWrite = (operation) => {
      if (operation === "append" || operation === "replace") throw new Error("ENOSPC: no space left on device, write");
    };
  }

  mend(): void {
    this.beforeWrite = () => {};
  }

  /** Every file's contents, for checking what is and is not stored. */
  text(): string {
    return this.list()
      .map((name) => this.read(name))
      .join("");
  }

  pathOf(name: string): string {
    return `/state/${name}`;
  }

  list(): string[] {
    return [...this.#files.keys()];
  }

  read(name: string): Buffer | undefined {
    const chunks = this.#files.get(name);
    return chunks && Buffer.concat(chunks);
  }

  append(name: string, data: Buffer): void {
    const chunks = this.#files.get(name) ?? [];
    this.#files.set(name, chunks);
    try {
      this.beforeWrite("append", name);
    } catch (error) {
      chunks.push(data.subarray(0, data.length >> 1));
      throw error;
    }
    chunks.push(data);
  }

  truncate(name: string, length: number): void {
    this.beforeWrite("truncate", name);
    this.#files.set(name, [(this.read(name) ?? Buffer.alloc(0)).subarray(0, length)]);
  }

  overwrite(name: string, parts: Iterable<[number, Buffer]>): void {
    this.beforeWrite("overwrite", name);
    const file = this.read(name) as Buffer;
    this.#files.set(name, [file]);
    for (const [offset, data] of parts) data.copy(file, offset);
  }

  replace(name: string, chunks: Iterable<Buffer>): void {
    this.beforeWrite("replace", name);
    this.#files.set(name, [...chunks]);
  }

  remove(name: string): void {
    this.beforeWrite("remove", name);
    this.#files.delete(name);
  }

  flush(name: string): void {
    this.beforeWrite("flush", name);
  }

  syncInBackground(): void {}

  close(): void {}
}

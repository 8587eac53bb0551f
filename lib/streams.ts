import { Duplex, type Readable, type Writable } from "node:stream";

/** One stream from two. Node documents this form of `Duplex.from`, and its typings leave it out. */
export const duplexOf = Duplex.from as unknown as (halves: { readable: Readable; writable: Writable }) => Duplex;

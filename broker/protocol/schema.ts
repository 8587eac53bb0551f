/** Shorthands for stating frames. Like the schemas, this is never loaded at run time. */
import { type TLiteral, type TString, type TUnion, type TUnsafe, Type } from "@sinclair/typebox";

export const optional = Type.Optional;
export const flag = optional(Type.Boolean());
export const count = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
export const text = (maxLength: number): TString => Type.String({ minLength: 1, maxLength });
export const oneOf = <const T extends string>(...values: T[]): TUnion<TLiteral<T>[]> =>
  Type.Union(values.map((value) => Type.Literal(value))) as TUnion<TLiteral<T>[]>;
/** Unknown fields are allowed, so that a newer release can add optional ones. */
export const object = Type.Object;
/** One of the words in `T`, or a word that a newer release adds. */
export const word = <T extends string>(): TUnsafe<T> => Type.Unsafe<T>(Type.String({ pattern: "^[a-z_]{1,40}$" }));

/** Structured questions for a supervisor, and the checking of its answers. */
import { isObject, type JsonObject, parseObject } from "../../lib/json.ts";
import { errorText, oneLine } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";

export const QUESTION_TYPES = ["single", "multi", "text", "image", "info"] as const;

interface Question {
  type: (typeof QUESTION_TYPES)[number];
  labels: Set<string>;
}

export interface StructuredReply {
  responses: { id: string; value: string | string[] }[];
}

export class Interview {
  private readonly questions = new Map<string, Question>();

  /** Throws a ParleyError that names the first fault. Keys that it does not know are passed on. */
  constructor(private readonly written: unknown) {
    if (!isObject(written) || !Array.isArray(written.questions) || written.questions.length === 0)
      throw invalid("interview.questions must list at least one question");
    for (const key of ["title", "description"]) checkOptionalText(written, key, "interview");
    for (const [index, question] of written.questions.entries()) this.add(question, `interview.questions[${index}]`);
  }

  /** As the supervisor reads it. */
  get text(): string {
    return [
      JSON.stringify(this.written),
      'Reply with JSON only: {"responses":[{"id":"<question id>","value":<answer>}]}. The value is one option\'s label for single, a list of labels for multi, and a string for text and image. Leave out info questions.',
    ].join("\n");
  }

  /** Undefined for an answer in plain words. Throws for JSON that does not answer this interview. */
  read(answer: string): StructuredReply | undefined {
    // An answer that is JSON from end to end may hold a fence in one of its values.
    const source = (parseObject(answer.trim()) ? answer : (firstJsonBlock(answer) ?? answer)).trim();
    if (!/^[[{]/.test(source)) return undefined;
    let reply: unknown;
    try {
      reply = JSON.parse(source);
    } catch (error) {
      throw new Error(`it is not valid JSON: ${oneLine(errorText(error), 200)}`);
    }
    if (!isObject(reply) || !Array.isArray(reply.responses)) throw new Error("it has no responses list");
    const answered = new Set<string>();
    const responses = reply.responses.map((response: unknown, index) => {
      const where = `responses[${index}]`;
      const id = isObject(response) ? trimmed(response.id) : undefined;
      const question = this.questions.get(id ?? "");
      if (!id || !question || question.type === "info")
        throw new Error(`${where}.id must be that of a question which takes an answer`);
      if (answered.has(id)) throw new Error(`${where} answers ${quote(id)} a second time`);
      answered.add(id);
      return { id, value: checkedValue(question, (response as JsonObject).value, `${where}.value`) };
    });
    return { responses };
  }

  private add(question: unknown, where: string): void {
    if (!isObject(question)) throw invalid(`${where} must be an object`);
    const id = trimmed(question.id);
    const type = QUESTION_TYPES.find((known) => known === question.type);
    const { options } = question;
    if (!id) throw invalid(`${where} needs an id`);
    if (this.questions.has(id)) throw invalid(`${where} repeats the id ${quote(id)}`);
    if (!type) throw invalid(`${where}.type must be one of ${QUESTION_TYPES.join(", ")}`);
    if (!trimmed(question.question)) throw invalid(`${where} needs its text in question`);
    checkOptionalText(question, "context", where);

    const labels = new Set<string>();
    if (type === "single" || type === "multi") {
      if (!Array.isArray(options) || options.length === 0) throw invalid(`${where} is ${type}, so it needs options`);
      for (const [index, option] of options.entries()) {
        const label = trimmed(isObject(option) ? option.label : option);
        if (!label) throw invalid(`${where}.options[${index}] must be a label, or an object with one`);
        labels.add(label);
      }
    } else if (options !== undefined) throw invalid(`${where} is ${type}, so it takes no options`);
    this.questions.set(id, { type, labels });
  }
}

/** The first fenced block that is bare or marked `json`. */
function firstJsonBlock(text: string): string | undefined {
  // A fence in a JSON string never starts a line, so where fences do, only those count.
  const parts = text.split(/^[ \t]*```[ \t]*\r?$/m.test(text) ? /^[ \t]*```|```(?=\w*[ \t]*\r?$)/m : "```");
  for (let index = 1; index < parts.length - 1; index += 2) {
    const block = /^(?:json)?(?![\w-])(.*)$/is.exec(parts[index] as string);
    if (block) return block[1];
  }
  return undefined;
}

function checkedValue({ type, labels }: Question, value: unknown, where: string): string | string[] {
  const label = (choice: unknown): string => {
    const chosen = trimmed(choice);
    if (chosen !== undefined && labels.has(chosen)) return chosen;
    throw new Error(`${where} must be from ${oneLine([...labels].map(quote).join(", "), 400)}`);
  };
  if (type === "single") return label(value);
  if (type === "multi") {
    if (!Array.isArray(value)) throw new Error(`${where} must be a list of labels`);
    return value.map(label);
  }
  if (typeof value !== "string") throw new Error(`${where} must be a string`);
  return value;
}

function checkOptionalText(object: JsonObject, key: string, where: string): void {
  if (object[key] !== undefined && typeof object[key] !== "string") throw invalid(`${where}.${key} must be a string`);
}

function trimmed(value: unknown): string | undefined {
  return typeof value === "string" ? value.trim() : undefined;
}

function quote(text: string): string {
  return JSON.stringify(oneLine(text, 80));
}

function invalid(problem: string): ParleyError {
  return new ParleyError("E_INVALID_REQUEST", `Nothing was sent: ${problem}.`);
}

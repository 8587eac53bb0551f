import type { ToolDefinition } from "@mariozechner/pi-coding-agent";
import { parsedIfJson, stripped } from "../../conversation/tool/arguments.ts";
import { type CallOptions, failure, type ParleyTool } from "../../conversation/tool/tool.ts";
import { isObject, type JsonObject } from "../../lib/json.ts";
import { errorText } from "../../lib/text.ts";
import type { Result } from "../../message-results.ts";
import { type Incoming, ParleyError } from "../../types.ts";
import { TOOL_ROWS } from "../../ui/tool-rows.ts";
import type { Author } from "../entries.ts";
import { callOptions, toolResult } from "../tool.ts";
import { SUPERVISOR_TOOL } from "./family.ts";
import { Interview, QUESTION_TYPES } from "./interview.ts";
import type { Delegation } from "./lineage.ts";

const HEADINGS = {
  need_decision: "needs a decision",
  interview_request: "has questions",
  progress_update: "reports progress",
};

interface Arguments {
  reason: keyof typeof HEADINGS;
  message?: string;
  interview?: unknown;
}

export interface Child {
  tool: Pick<ParleyTool, "deliver">;
  author: Author;
}

const TEXT = { type: "string" };

/** Plain JSON Schema, in the subset that every provider accepts. `Interview` checks the rest, in better words. */
const PARAMETERS = {
  type: "object",
  required: ["reason"],
  properties: {
    reason: { type: "string", enum: Object.keys(HEADINGS), description: "Why you are writing" },
    message: { type: "string", description: "The question or update; optional with an interview" },
    interview: {
      type: "object",
      description: "For interview_request",
      properties: {
        title: TEXT,
        description: TEXT,
        questions: {
          type: "array",
          description: "Each needs id, type and question",
          items: {
            type: "object",
            properties: {
              id: TEXT,
              type: { type: "string", enum: QUESTION_TYPES, description: "info takes no answer" },
              question: TEXT,
              options: {
                type: "array",
                description: "For single and multi",
                items: { anyOf: [TEXT, { type: "object", properties: { label: TEXT } }] },
              },
              context: TEXT,
            },
          },
        },
      },
    },
  },
};

export function supervisorTool(child: Child, delegation: Delegation, waitMs: number): ToolDefinition {
  return {
    name: SUPERVISOR_TOOL,
    label: "Contact supervisor",
    description:
      "Contact the session that gave you this task. need_decision: ask, and wait for the answer. " +
      "interview_request: ask structured questions, and wait. progress_update: report something that changes " +
      "the plan, without waiting. Return finished work as your final answer instead.",
    parameters: PARAMETERS as ToolDefinition["parameters"],
    prepareArguments: withoutPadding,
    ...TOOL_ROWS,
    async execute(_id, args, signal, onUpdate) {
      const contacting = contact(child, delegation, args as Arguments, waitMs, callOptions(signal, onUpdate));
      const result = await contacting.catch(failure);
      return toolResult(result, child.author);
    },
  };
}

/** Makes blank fields absent, and with them questions that are only a filled-in template. */
function withoutPadding(raw: unknown): unknown {
  if (!isObject(raw)) return raw;
  const written = { ...raw, interview: parsedIfJson(raw.interview) };
  const { interview, ...args } = (stripped(written, () => {}) ?? {}) as JsonObject;
  if (typeof args.reason === "string") args.reason = args.reason.toLowerCase();
  if (!isObject(interview) || !Array.isArray(interview.questions))
    return interview === undefined ? args : { ...args, interview };
  const questions = interview.questions.filter((item) => !isObject(item) || "id" in item || "question" in item);
  return { ...args, interview: { ...interview, questions } };
}

async function contact(
  child: Child,
  { agent, runId, index, target }: Delegation,
  { reason, message, interview: written }: Arguments,
  waitMs: number,
  options: CallOptions,
): Promise<Result> {
  const refuse = (problem: string): ParleyError =>
    new ParleyError("E_INVALID_REQUEST", `Nothing was sent: ${problem}.`);
  const interview = reason === "interview_request" ? new Interview(written) : undefined;
  if (!interview && isObject(written) && Array.isArray(written.questions) && written.questions.length > 0)
    throw refuse("an interview needs the reason interview_request");
  if (!interview && !message?.trim()) throw refuse(`${reason} needs its text in message`);

  const waits = reason !== "progress_update";
  const about = [`run ${runId}`, `child ${index}`, target && `target ${target}`].filter(Boolean).join(", ");
  const text = [`Subagent ${agent} (${about}) ${HEADINGS[reason]}:`, message, interview?.text];
  const result = await child.tool.deliver(
    {
      kind: waits ? "ask" : "note",
      to: { supervisor: true },
      text: text.filter(Boolean).join("\n"),
      waitMs: waits ? waitMs : undefined,
      patient: true,
    },
    options,
  );
  const answer = result.details.answer as Incoming | undefined;
  return interview && answer ? withStructuredReply(result, interview, answer.message.content.text) : result;
}

function withStructuredReply({ text, details, mail }: Result, interview: Interview, answer: string): Result {
  try {
    return { text, mail, details: { ...details, structuredReply: interview.read(answer) } };
  } catch (error) {
    const problem = errorText(error);
    return {
      mail,
      text: `${text}\nThat reply does not fit the interview: ${problem}. Use what is clear in it, or ask again.`,
      details: { ...details, structuredReplyParseError: problem, error: true },
    };
  }
}

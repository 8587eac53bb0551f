// Written by `npm run generate`. Edit the schemas, not this file.
// @ts-nocheck
const leaf0 = (() => {
return function check(value) {
  return (
    Number.isInteger(value) &&
    value <= 9007199254740991 &&
    value >= 0
  )
}
})();
const leaf1 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && value.length <= 256 && value.length >= 1))) { return false }; return true; })(value)
  )
}
})();
const leaf2 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 256 &&
    value.length >= 1
  )
}
})();
const leaf3 = (() => {
const local_0 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf4 = (() => {
return function check(value) {
  return (
    (((value === 'session')) || ((value === 'mailbox')) || ((value === 'transient')))
  )
}
})();
const leaf5 = (() => {
return function check(value) {
  return (
    (((value === 'mail')) || ((value === 'answers')) || ((value === 'nothing')))
  )
}
})();
const leaf6 = (() => {
return function check(value) {
  return (
    (value === true)
  )
}
})();
const leaf7 = (() => {
return function check(value) {
  return (
    (typeof value === 'boolean')
  )
}
})();
const leaf8 = (() => {
const local_0 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 16 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && local_0.test(value)))) { return false }; return true; })(value)
  )
}
})();
const leaf9 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 4096 &&
    value.length >= 1
  )
}
})();
const leaf10 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 96 &&
    value.length >= 1
  )
}
})();
const leaf11 = (() => {
return function check(value) {
  return (
    Number.isFinite(value) &&
    value >= 0
  )
}
})();
const leaf12 = (() => {
const local_0 = /^[a-z0-9][a-z0-9._/-]{0,63}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 32 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (typeof value['namespace'] === 'string') && local_0.test(value['namespace']) && (typeof value['ownerEligible'] === 'boolean')))) { return false }; return true; })(value)
  )
}
})();
const leaf13 = (() => {
return function check(value) {
  return (
    (((value === 'person')) || ((value === 'subagent')))
  )
}
})();
const leaf14 = (() => {
return function check(value) {
  return (
    (value === false)
  )
}
})();
const leaf15 = (() => {
const local_0 = /^[\w.:-]{1,2048}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 4096 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && local_0.test(value)))) { return false }; return true; })(value)
  )
}
})();
const leaf16 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 32 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['to'] !== undefined ? ((typeof value['to'] === 'string') && value['to'].length <= 2048 && value['to'].length >= 1) : true) && (value['cwd'] !== undefined ? ((typeof value['cwd'] === 'string') && value['cwd'].length <= 4096 && value['cwd'].length >= 1) : true) && (value['id'] !== undefined ? ((typeof value['id'] === 'string') && value['id'].length <= 2048 && value['id'].length >= 1) : true) && (value['endpoint'] !== undefined ? ((typeof value['endpoint'] === 'string') && value['endpoint'].length <= 256 && value['endpoint'].length >= 1) : true) && (value['supervisor'] !== undefined ? ((typeof value['supervisor'] === 'boolean')) : true) && (value['liveOnly'] !== undefined ? ((typeof value['liveOnly'] === 'boolean')) : true)))) { return false }; return true; })(value)
  )
}
})();
const leaf17 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 2048 &&
    value.length >= 1
  )
}
})();
const leaf18 = (() => {
const local_0 = /^[\w.:-]{1,2048}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf19 = (() => {
return function check(value) {
  return (
    (((value === 'note')) || ((value === 'ask')) || ((value === 'answer')))
  )
}
})();
const leaf20 = (() => {
return function check(value) {
  return (
    (typeof value === 'string')
  )
}
})();
const leaf21 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((value['type'] === 'file')) || ((value['type'] === 'snippet')) || ((value['type'] === 'context'))) && (typeof value['name'] === 'string') && value['name'].length <= 4096 && value['name'].length >= 1 && (typeof value['content'] === 'string') && (value['language'] !== undefined ? ((typeof value['language'] === 'string') && value['language'].length <= 256 && value['language'].length >= 1) : true)))) { return false }; return true; })(value)
  )
}
})();
const leaf22 = (() => {
return function check(value) {
  return (
    (((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((value['type'] === 'script')) || ((value['type'] === 'relay')))) || ((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['type'] === 'person') && (value['typedIn'] !== undefined ? ((((value['typedIn'] === 'composer')) || ((value['typedIn'] === 'answer')))) : true)) || ((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['type'] === 'extension_outbox') && (typeof value['extensionId'] === 'string') && value['extensionId'].length <= 256 && value['extensionId'].length >= 1 && (typeof value['extensionName'] === 'string') && value['extensionName'].length <= 256 && value['extensionName'].length >= 1 && (typeof value['requestId'] === 'string') && value['requestId'].length <= 256 && value['requestId'].length >= 1))
  )
}
})();
const leaf23 = (() => {
return function check(value) {
  return (
    (((value === 'quiet')) || ((value === 'interrupt')))
  )
}
})();
const leaf24 = (() => {
return function check(value) {
  return (
    (((value === 'shown')) || ((value === 'reminded')) || ((value === 'unanswered')) || ((value === 'waiting')))
  )
}
})();
const leaf25 = (() => {
const local_0 = /^[a-z_]{1,40}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf26 = (() => {
return function check(value) {
  return (
    (((value === 'colleague')) || ((value === 'subagent')) || ((value === 'person')))
  )
}
})();
const leaf27 = (() => {
const local_0 = /^[a-z0-9][a-z0-9._/-]{0,63}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf28 = (() => {
return function check(value) {
  return (
    (((value === 'owner')) || ((value === 'capable')))
  )
}
})();
export const CHECKS: unknown = new Map([
  ["health", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["stop", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["register", { required: ["protocol","features","identity","presence"], fields: new Map([["protocol", leaf0], ["features", leaf1], ["requires", leaf1], ["scope", leaf2], ["identity", { required: ["id","endpointEpoch","pid","startedAt","role"], fields: new Map([["id", leaf3], ["endpointEpoch", leaf2], ["pid", leaf0], ["startedAt", leaf0], ["role", leaf4], ["consumes", leaf5], ["guest", leaf6], ["succeeds", leaf3], ["ephemeral", leaf7], ["piSessionId", leaf2], ["ancestors", leaf8], ["tmuxPane", leaf2], ["isSubagent", leaf7], ["supervisorSessionId", leaf2], ["supervisorName", leaf2]]) }], ["presence", { required: ["name","cwd","model"], fields: new Map([["name", leaf2], ["cwd", leaf9], ["model", leaf2], ["runtimeFallbackAlias", leaf7], ["description", leaf10], ["status", leaf2], ["contextPct", leaf11], ["contextTokens", leaf0], ["contextWindow", leaf0], ["extensions", leaf12], ["agent", leaf2], ["repo", leaf9], ["branch", leaf2], ["waitingFor", leaf13], ["wakeable", leaf14], ["pausedFor", leaf1]]) }], ["rejoining", leaf7], ["unsettled", leaf15]]) }],
  ["leave", { required: ["returning"], fields: new Map([["returning", leaf7]]) }],
  ["ping", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["presence", { required: ["presence"], fields: new Map([["requestId", leaf0], ["presence", { required: ["name","cwd","model"], fields: new Map([["name", leaf2], ["cwd", leaf9], ["model", leaf2], ["runtimeFallbackAlias", leaf7], ["description", leaf10], ["status", leaf2], ["contextPct", leaf11], ["contextTokens", leaf0], ["contextWindow", leaf0], ["extensions", leaf12], ["agent", leaf2], ["repo", leaf9], ["branch", leaf2], ["waitingFor", leaf13], ["wakeable", leaf14], ["pausedFor", leaf1]]) }]]) }],
  ["advertise", { required: ["requestId","name"], fields: new Map([["requestId", leaf0], ["name", leaf2]]) }],
  ["list", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["overview", { required: ["requestId"], fields: new Map([["requestId", leaf0], ["settled", leaf7]]) }],
  ["subscribe", { required: ["on"], fields: new Map([["on", leaf7]]) }],
  ["resolve", { required: ["requestId","targets"], fields: new Map([["requestId", leaf0], ["targets", leaf16]]) }],
  ["send", { required: ["target","message"], fields: new Map([["target", { required: [], fields: new Map([["to", leaf17], ["cwd", leaf9], ["id", leaf17], ["endpoint", leaf2], ["supervisor", leaf7], ["liveOnly", leaf7]]) }], ["message", { required: ["id","timestamp","kind","content"], fields: new Map([["id", leaf18], ["timestamp", leaf0], ["kind", leaf19], ["content", { required: ["text"], fields: new Map([["text", leaf20], ["attachments", leaf21]]) }], ["replyTo", leaf18], ["supersedes", leaf18], ["retryOf", leaf18], ["replyDeadline", leaf0], ["broadcast", leaf7], ["provenance", leaf22], ["urgency", leaf23], ["hops", leaf0], ["askHops", leaf0]]) }]]) }],
  ["ack", { required: [], fields: new Map([["resting", leaf15], ["quiet", leaf15], ["interrupted", leaf15], ["received", leaf15], ["shown", leaf15], ["reminded", leaf15], ["unanswered", leaf15], ["released", leaf15], ["noticed", leaf15]]) }],
  ["lookup", { required: ["requestId","messageId","sentAt"], fields: new Map([["requestId", leaf0], ["messageId", leaf18], ["sentAt", leaf0]]) }],
  ["cancel", { required: ["requestId","messageId","sentAt"], fields: new Map([["requestId", leaf0], ["messageId", leaf18], ["sentAt", leaf0]]) }],
  ["wait", { required: ["messageId","blocking"], fields: new Map([["messageId", leaf18], ["blocking", leaf7]]) }],
  ["progress", { required: ["messageId","state"], fields: new Map([["messageId", leaf18], ["state", leaf24], ["cause", leaf25], ["waitingFor", leaf26], ["final", leaf7]]) }],
  ["owed", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["questions", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["forget", { required: ["requestId"], fields: new Map([["requestId", leaf0]]) }],
  ["watch", { required: ["watchId","id","blocking"], fields: new Map([["watchId", leaf18], ["id", leaf17], ["blocking", leaf7]]) }],
  ["unwatch", { required: ["watchId"], fields: new Map([["watchId", leaf18]]) }],
  ["touched", { required: ["requestId","repo","path"], fields: new Map([["requestId", leaf0], ["repo", leaf9], ["path", leaf9]]) }],
  ["attention", { required: ["requestId"], fields: new Map([["requestId", leaf0], ["subscribe", leaf7]]) }],
  ["person_read", { required: ["requestId","messageId"], fields: new Map([["requestId", leaf0], ["messageId", leaf18]]) }],
  ["person_dismiss", { required: ["requestId","messageId"], fields: new Map([["requestId", leaf0], ["messageId", leaf18]]) }],
  ["compacted", { required: ["requestId","eventId"], fields: new Map([["requestId", leaf0], ["eventId", leaf2]]) }],
  ["publish", { required: ["namespace","audience","payload"], fields: new Map([["namespace", leaf27], ["audience", leaf28], ["ownerEpoch", leaf2], ["payload", leaf20]]) }],
  ["commit", { required: ["namespace","expectedRevision","payload"], fields: new Map([["namespace", leaf27], ["ownerEpoch", leaf2], ["expectedRevision", leaf0], ["payload", leaf20]]) }],
]);

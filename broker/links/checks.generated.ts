// Written by `npm run generate`. Edit the schemas, not this file.
// @ts-nocheck
const leaf0 = (() => {
const local_0 = /^(?=.{1,96}$)[a-z0-9._-]+(:[a-z0-9._-]+)+$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf1 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((typeof value['scopeId'] === 'string') && value['scopeId'].length <= 256 && value['scopeId'].length >= 1) || ((value['scopeId'] === null))) && Number.isInteger(value['liveSessions']) && value['liveSessions'] <= 9007199254740991 && value['liveSessions'] >= 0))) { return false }; return true; })(value)
  )
}
})();
const leaf2 = (() => {
const local_0 = /^[\w-]{1,64}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf3 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 80 &&
    value.length >= 1
  )
}
})();
const leaf4 = (() => {
const local_0 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
const local_1 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 16 &&
    value.length >= 1 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((typeof value['localScopeId'] === 'string') && value['localScopeId'].length <= 256 && value['localScopeId'].length >= 1) || ((value['localScopeId'] === null))) && (typeof value['localScopeAlias'] === 'string') && local_0.test(value['localScopeAlias']) && (typeof value['remoteScopeAlias'] === 'string') && local_1.test(value['remoteScopeAlias'])))) { return false }; return true; })(value)
  )
}
})();
const leaf5 = (() => {
return function check(value) {
  return (
    Number.isInteger(value) &&
    value <= 9007199254740991 &&
    value >= 0
  )
}
})();
const leaf6 = (() => {
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 64 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && value.length <= 256 && value.length >= 1))) { return false }; return true; })(value)
  )
}
})();
const leaf7 = (() => {
const local_0 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
const local_1 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 16 &&
    value.length >= 1 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (typeof value['from'] === 'string') && local_0.test(value['from']) && (typeof value['to'] === 'string') && local_1.test(value['to'])))) { return false }; return true; })(value)
  )
}
})();
const leaf8 = (() => {
const local_0 = /^E_[A-Z_]{1,40}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf9 = (() => {
const local_0 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
const local_1 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
const local_2 = /^[\w-]{1,64}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 1024 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (typeof value['scope'] === 'string') && local_0.test(value['scope']) && (typeof value['id'] === 'string') && local_1.test(value['id']) && (typeof value['endpoint'] === 'string') && local_2.test(value['endpoint']) && (typeof value['name'] === 'string') && value['name'].length <= 128 && value['name'].length >= 1 && (typeof value['cwd'] === 'string') && value['cwd'].length <= 512 && (typeof value['model'] === 'string') && value['model'].length <= 256 && value['model'].length >= 1 && Number.isInteger(value['pid']) && value['pid'] <= 9007199254740991 && value['pid'] >= 0 && Number.isInteger(value['startedAt']) && value['startedAt'] <= 9007199254740991 && value['startedAt'] >= 0 && Number.isInteger(value['lastActivity']) && value['lastActivity'] <= 9007199254740991 && value['lastActivity'] >= 0 && (value['runtimeFallbackAlias'] !== undefined ? ((typeof value['runtimeFallbackAlias'] === 'boolean')) : true) && (value['description'] !== undefined ? ((typeof value['description'] === 'string') && value['description'].length <= 96 && value['description'].length >= 1) : true) && (value['status'] !== undefined ? ((typeof value['status'] === 'string') && value['status'].length <= 256 && value['status'].length >= 1) : true) && (value['contextPct'] !== undefined ? (Number.isFinite(value['contextPct']) && value['contextPct'] >= 0) : true) && (value['contextTokens'] !== undefined ? (Number.isInteger(value['contextTokens']) && value['contextTokens'] <= 9007199254740991 && value['contextTokens'] >= 0) : true) && (value['contextWindow'] !== undefined ? (Number.isInteger(value['contextWindow']) && value['contextWindow'] <= 9007199254740991 && value['contextWindow'] >= 0) : true) && (value['advertised'] !== undefined ? ((typeof value['advertised'] === 'boolean')) : true) && (value['conversation'] !== undefined ? ((typeof value['conversation'] === 'boolean')) : true) && (value['transient'] !== undefined ? ((typeof value['transient'] === 'boolean')) : true) && (value['mailbox'] !== undefined ? ((typeof value['mailbox'] === 'boolean')) : true) && (value['agent'] !== undefined ? ((typeof value['agent'] === 'string') && value['agent'].length <= 256 && value['agent'].length >= 1) : true) && (value['branch'] !== undefined ? ((typeof value['branch'] === 'string') && value['branch'].length <= 256 && value['branch'].length >= 1) : true) && (value['waitingFor'] !== undefined ? ((((value['waitingFor'] === 'person')) || ((value['waitingFor'] === 'subagent')))) : true) && (value['wakeable'] !== undefined ? ((value['wakeable'] === false)) : true)))) { return false }; return true; })(value)
  )
}
})();
const leaf10 = (() => {
const local_0 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
const local_1 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
const local_2 = /^[a-z_]{1,40}$/;
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 1024 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'object' && value !== null && !Array.isArray(value)) && (typeof value['scope'] === 'string') && local_0.test(value['scope']) && (typeof value['id'] === 'string') && local_1.test(value['id']) && (value['cause'] !== undefined ? ((typeof value['cause'] === 'string') && local_2.test(value['cause'])) : true)))) { return false }; return true; })(value)
  )
}
})();
const leaf11 = (() => {
const local_0 = /^[a-z0-9]([a-z0-9-]{0,62}[a-z0-9])?$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf12 = (() => {
const local_0 = /^(?!oqs1\.)[^\x00-\x1f\x7f-\x9f]{1,128}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf13 = (() => {
const local_0 = /^[\w.:-]{1,2048}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf14 = (() => {
return function check(value) {
  return (
    (((value === 'note')) || ((value === 'ask')) || ((value === 'answer')))
  )
}
})();
const leaf15 = (() => {
return function check(value) {
  return (
    (typeof value === 'string')
  )
}
})();
const leaf16 = (() => {
const local_0 = /^oqm1\.[\w-]{1,8192}$/;
return function check(value) {
  return (
    (typeof value === 'string') &&
    local_0.test(value)
  )
}
})();
const leaf17 = (() => {
return function check(value) {
  return (
    Number.isInteger(value) &&
    value <= 2147483648 &&
    value >= 0
  )
}
})();
const leaf18 = (() => {
return function check(value) {
  return (
    (((typeof value === 'object' && value !== null && !Array.isArray(value)) && (((value['type'] === 'script')) || ((value['type'] === 'relay')))) || ((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['type'] === 'person') && (value['typedIn'] !== undefined ? ((((value['typedIn'] === 'composer')) || ((value['typedIn'] === 'answer')))) : true)) || ((typeof value === 'object' && value !== null && !Array.isArray(value)) && (value['type'] === 'extension_outbox') && (typeof value['extensionId'] === 'string') && value['extensionId'].length <= 256 && value['extensionId'].length >= 1 && (typeof value['extensionName'] === 'string') && value['extensionName'].length <= 256 && value['extensionName'].length >= 1 && (typeof value['requestId'] === 'string') && value['requestId'].length <= 256 && value['requestId'].length >= 1))
  )
}
})();
const leaf19 = (() => {
return function check(value) {
  return (
    (((value === 'quiet')) || ((value === 'interrupt')))
  )
}
})();
const leaf20 = (() => {
return function check(value) {
  return (
    (((value === 'delivered')) || ((value === 'queued')) || ((value === 'unknown')) || ((value === 'E_MAILBOX_FULL')) || ((value === 'E_NOT_CONNECTED')) || ((value === 'E_REPLY_TARGET')) || ((value === 'E_SEND_UNSUPPORTED')) || ((value === 'E_STORAGE')) || ((value === 'E_TARGET_DISCONNECTED')) || ((value === 'E_TARGET_REBOUND')))
  )
}
})();
const leaf21 = (() => {
return function check(value) {
  return (
    (typeof value === 'boolean')
  )
}
})();
const leaf22 = (() => {
return function check(value) {
  return (
    (value === true)
  )
}
})();
const leaf23 = (() => {
return function check(value) {
  return (
    (typeof value === 'string') &&
    value.length <= 256 &&
    value.length >= 1
  )
}
})();
const leaf24 = (() => {
return function check(value) {
  return (
    (((value === 'shown')) || ((value === 'reminded')) || ((value === 'unanswered')) || ((value === 'waiting')) || ((value === 'away')))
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
return function check(value) {
  return (
    Array.isArray(value) &&
    value.length <= 8 &&
    ((array) => { for(const value of array) if(!(((typeof value === 'string') && value.length <= 256 && value.length >= 1))) { return false }; return true; })(value)
  )
}
})();
const leaf28 = (() => {
return function check(value) {
  return (
    Number.isInteger(value) &&
    value <= 16 &&
    value >= 1
  )
}
})();
export const CHECKS: unknown = new Map([
  ["broker_list_scopes", { required: [], fields: new Map([]) }],
  ["broker_scopes", { required: ["origin","scopes"], fields: new Map([["origin", { required: ["id"], fields: new Map([["id", leaf0]]) }], ["scopes", leaf1]]) }],
  ["bridge_attach", { required: ["linkId","localOrigin","remoteOrigin","scopeBindings"], fields: new Map([["linkId", leaf2], ["localOrigin", { required: ["id"], fields: new Map([["id", leaf0], ["label", leaf3]]) }], ["remoteOrigin", { required: ["id"], fields: new Map([["id", leaf0], ["label", leaf3]]) }], ["scopeBindings", leaf4]]) }],
  ["broker_accept_peer", { required: ["linkId","localOrigin","remoteOrigin","scopeBindings"], fields: new Map([["linkId", leaf2], ["localOrigin", { required: ["id"], fields: new Map([["id", leaf0], ["label", leaf3]]) }], ["remoteOrigin", { required: ["id"], fields: new Map([["id", leaf0], ["label", leaf3]]) }], ["scopeBindings", leaf4]]) }],
  ["broker_prepared", { required: [], fields: new Map([]) }],
  ["peer_hello", { required: ["protocol","linkId","from","to","epoch","features","scopes"], fields: new Map([["protocol", leaf5], ["linkId", leaf2], ["from", leaf0], ["to", leaf0], ["epoch", leaf2], ["features", leaf6], ["scopes", leaf7]]) }],
  ["peer_hello_ack", { required: ["protocol","linkId","from","to","epoch","features","scopes"], fields: new Map([["protocol", leaf5], ["linkId", leaf2], ["from", leaf0], ["to", leaf0], ["epoch", leaf2], ["features", leaf6], ["scopes", leaf7]]) }],
  ["peer_ready", { required: [], fields: new Map([]) }],
  ["peer_ping", { required: [], fields: new Map([]) }],
  ["peer_pong", { required: [], fields: new Map([]) }],
  ["error", { required: ["code"], fields: new Map([["code", leaf8]]) }],
  ["peer_roster_snapshot", { required: ["epoch","sequence","rows"], fields: new Map([["epoch", leaf2], ["sequence", leaf5], ["rows", leaf9]]) }],
  ["peer_roster_delta", { required: ["epoch","sequence","rows","left"], fields: new Map([["epoch", leaf2], ["sequence", leaf5], ["rows", leaf9], ["left", leaf10]]) }],
  ["peer_roster_resync", { required: [], fields: new Map([]) }],
  ["peer_send", { required: ["attempt","from","to","nonce","kind","text"], fields: new Map([["attempt", leaf5], ["from", { required: ["scope","id","endpoint"], fields: new Map([["scope", leaf11], ["id", leaf12], ["endpoint", leaf2]]) }], ["to", { required: ["id"], fields: new Map([["id", leaf12], ["endpoint", leaf2]]) }], ["nonce", leaf13], ["kind", leaf14], ["text", leaf15], ["replyTo", leaf16], ["retryOf", leaf16], ["waitMs", leaf17], ["provenance", leaf18], ["urgency", leaf19], ["hops", leaf5], ["askHops", leaf5]]) }],
  ["peer_send_result", { required: ["attempt","outcome"], fields: new Map([["attempt", leaf5], ["outcome", leaf20], ["resting", leaf21], ["quiet", leaf22], ["busy", { required: ["activity","forMs"], fields: new Map([["activity", leaf23], ["forMs", leaf5]]) }]]) }],
  ["peer_ask_state", { required: ["by","messageId","state"], fields: new Map([["by", { required: ["scope","id"], fields: new Map([["scope", leaf11], ["id", leaf12]]) }], ["messageId", leaf16], ["state", leaf24], ["cause", leaf25], ["waitingFor", leaf26], ["waitingOn", leaf27], ["final", leaf21]]) }],
  ["peer_ring_probe", { required: ["by","messageId","token","hops"], fields: new Map([["by", { required: ["scope","id"], fields: new Map([["scope", leaf11], ["id", leaf12]]) }], ["messageId", leaf16], ["token", leaf2], ["hops", leaf28]]) }],
  ["peer_withdraw", { required: ["by","messageId"], fields: new Map([["by", { required: ["scope","id"], fields: new Map([["scope", leaf11], ["id", leaf12]]) }], ["messageId", leaf16]]) }],
]);

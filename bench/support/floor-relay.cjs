// The least that could carry a message: it parses each frame, forwards it by name and acknowledges it.
const sockets = new Map();
function write(socket, frame) {
  const json = JSON.stringify(frame);
  const data = Buffer.allocUnsafe(4 + Buffer.byteLength(json));
  data.writeUInt32BE(data.write(json, 4));
  socket.write(data);
}
require("node:net")
  .createServer((socket) => {
    let data = Buffer.alloc(0);
    socket.on("error", () => {});
    socket.on("data", (chunk) => {
      data = data.length > 0 ? Buffer.concat([data, chunk]) : chunk;
      while (data.length >= 4 && data.length >= 4 + data.readUInt32BE()) {
        const frame = JSON.parse(data.toString("utf8", 4, 4 + data.readUInt32BE()));
        data = data.subarray(4 + data.readUInt32BE());
        if (frame.name) sockets.set(frame.name, socket);
        else write(sockets.get(frame.to), frame);
        write(socket, { ack: frame.id });
      }
    });
  })
  .listen({ path: process.argv[2], backlog: 2048 }, () => console.log("ready"));

const { randomUUID } = require("node:crypto");
const { readFile } = require("node:fs/promises");
const { createServer } = require("node:http");

createServer(async (request, response) => {
  response.end(`${await readFile("page.txt")} ${randomUUID()}`);
}).listen(Number(process.argv[2]), "127.0.0.1");

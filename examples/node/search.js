// The search of ../search_service.py from Node, with no session: only unary calls on names.
//
//   npm ci
//   export PROTO_PATH=../../protos:$(python -c 'import site; print(site.getsitepackages()[0])')
//   node search.js 127.0.0.1:50051 '[0, 1]' 2
//
// The second folder is for google/rpc/status.proto, which installing tensorwire brings.
import { randomUUID } from "node:crypto";
import { delimiter } from "node:path";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const NAME = "search.matrix";
const FOLDER = "search/";

const [address, query, k = "10"] = process.argv.slice(2);
if (!query || !process.env.PROTO_PATH) {
  console.error("usage: PROTO_PATH=FOLDERS node search.js HOST:PORT '[1, 2]' [K]");
  process.exit(2);
}
const definition = protoLoader.loadSync("tensorwire_api/v1/service.proto", {
  includeDirs: process.env.PROTO_PATH.split(delimiter),
  longs: String,
  defaults: true,
});
const { TensorService } = grpc.loadPackageDefinition(definition).tensorwire.v1;
const client = new TensorService(address, grpc.credentials.createInsecure(), {
  "grpc.enable_http_proxy": 0,
});

const call = (method, request) =>
  promisify(client[method]).call(client, request, { deadline: Date.now() + 10_000 });

/** What the promise gives, or nothing if it fails with that status. */
const unless = (code, promise) =>
  promise.catch((error) => (error.code === code ? undefined : Promise.reject(error)));

/** `args` is a google.protobuf.Struct. A string in it is a tensor's name. */
function runOp(op, args, outputs) {
  const value = (x) => (typeof x === "string" ? { stringValue: x } : { numberValue: x });
  const fields = Object.fromEntries(Object.entries(args).map(([key, x]) => [key, value(x)]));
  return call("RunOp", { op, args: { fields }, outputs });
}

async function read(name) {
  const { values } = await call("ReadTensor", { name });
  return values.listValue.values.map((each) => each.numberValue);
}

/** A restart empties the names, and keeps the files. */
async function matrix() {
  const found = await unless(grpc.status.NOT_FOUND, call("GetTensor", { name: NAME }));
  if (found) return found;
  let path;
  let page = { nextPageToken: "" };
  do {
    page = await call("ListFiles", { pageToken: page.nextPageToken });
    path = page.files.findLast((each) => each.path.startsWith(FOLDER))?.path ?? path;
  } while (page.nextPageToken);
  if (!path) throw new Error("there is no matrix yet");
  // Version 0 means "not in use", so this never replaces what another client has just brought back.
  // A server that is shutting down also says ABORTED, and then the next call fails.
  await unless(grpc.status.ABORTED, call("LoadFile", { path, name: NAME, ifVersions: { [NAME]: 0 } }));
  return call("GetTensor", { name: NAME });
}

const own = `node.${randomUUID()}`;
const [q, products, scores, rows] = ["q", "products", "scores", "rows"].map((x) => `${own}.${x}`);
try {
  const { shape } = await matrix();
  const data = Buffer.from(Float32Array.from(JSON.parse(query)).buffer);
  await call("CreateTensor", { name: q, dtype: "float32", shape: [data.length / 4], data });
  await runOp("matmul", { x1: NAME, x2: q }, [products]);
  await runOp("top_k", { x: products, k: Math.min(Number(k), Number(shape[0])) }, [scores, rows]);
  console.log(JSON.stringify({ rows: await read(rows), scores: await read(scores) }));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await Promise.allSettled([q, products, scores, rows].map((name) => call("DeleteTensor", { name })));
  client.close();
}

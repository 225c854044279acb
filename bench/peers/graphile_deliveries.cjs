// Signed webhooks through Graphile Worker and undici, with the batching that its performance guide recommends.
// Prints the seconds from the first job's enqueueing to the last one's completion.
//
// It does not check addresses or consent, cap a receiver's open requests, filter, or keep a finished job. It has no
// API: a steady change is one statement that writes a row and enqueues its job.

const { createHmac, randomBytes } = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { Logger, makeWorkerUtils, run } = require("graphile-worker");
const { Pool } = require("pg");
const { Agent, request } = require("undici");

const { urls, changes, bodyBytes, concurrency, recording, perSecond, ca } = JSON.parse(process.argv[2]);
const ENQUEUED_AT_ONCE = 1000;
const WARM_UP_JOBS = 3000;

const pool = new Pool({ max: 24 }).on("error", fail).on("connect", (client) => client.on("error", fail));
const dispatcher = new Agent({ headersTimeout: 15_000, bodyTimeout: 15_000, connect: { ca } });
const secret = randomBytes(32);
const now = () => (performance.timeOrigin + performance.now()) / 1000;
const bodyOf = (scheduled) => JSON.stringify({ data: `scheduled=${scheduled} `.padEnd(bodyBytes - 11, "x") });
let unsent = 0;

async function deliver({ url, body }, { job }) {
  const began = now();
  const timestamp = String(Math.floor(began));
  const signature = createHmac("sha256", secret).update(`${job.id}.${timestamp}.${body}`).digest("base64");
  const headers = {
    "content-type": "application/json",
    "webhook-id": job.id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature}`,
  };
  const answer = await request(url, { method: "POST", headers, body, dispatcher });
  const response = (await answer.body.text()).slice(0, 4096);
  if (recording) {
    await pool.query({
      name: "attempt",
      text: "INSERT INTO attempts VALUES ($1, $2, to_timestamp($3), $4, $5, $6)",
      values: [job.id, job.attempts, began, Math.round((now() - began) * 1000), answer.statusCode, response],
    });
  }
  if (answer.statusCode >= 300) fail(new Error(`The receiver answered ${answer.statusCode}`));
  unsent--;
}

async function enqueueAll(utils, urls, changes) {
  const body = bodyOf(now());
  const jobsOfOneChange = urls.map((url) => ({ identifier: "deliver", payload: { url, body } }));
  const jobs = Array(changes).fill(jobsOfOneChange).flat();
  unsent += jobs.length;
  for (let start = 0; start < jobs.length; start += ENQUEUED_AT_ONCE) {
    await utils.addJobs(jobs.slice(start, start + ENQUEUED_AT_ONCE));
  }
}

async function enqueueSteadily() {
  const text = `WITH change AS (INSERT INTO changes (body) VALUES ($2))
                SELECT graphile_worker.add_job('deliver', json_build_object('url', $1::text, 'body', $2::text))`;
  const began = now();
  for (let number = 0; number < changes; number++) {
    const scheduled = began + number / perSecond;
    while (now() < scheduled) await sleep(Math.max(0, scheduled - now()) * 1000);
    unsent++;
    pool.query({ name: "change", text, values: [urls[0], bodyOf(scheduled)] }).catch(fail);
  }
}

async function drained() {
  while (unsent || (await pool.query("SELECT FROM graphile_worker._private_jobs LIMIT 1")).rowCount) await sleep(5);
}

// Lets Node compile the hot code, and the pool open its connections, before the clock starts.
async function warmUp(utils) {
  const server = createServer((_, answer) => answer.writeHead(204).end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  await enqueueAll(utils, [`http://127.0.0.1:${server.address().port}/`], WARM_UP_JOBS);
  await drained();
}

async function main() {
  await pool.query(`
    CREATE TABLE changes (id bigserial PRIMARY KEY, body text);
    CREATE TABLE attempts (job bigint, number int, started_at timestamptz, ms int, status int, response text);
    CREATE INDEX ON attempts (job)`);
  const worker = {
    concurrentJobs: concurrency,
    localQueue: { size: Math.max(500, concurrency + 1) },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const logger = new Logger(() => () => {});
  await run({ pgPool: pool, taskList: { deliver }, logger, preset: { worker } });
  const utils = await makeWorkerUtils({ pgPool: pool });

  await warmUp(utils);
  const began = now();
  await (perSecond ? enqueueSteadily() : enqueueAll(utils, urls, changes));
  await drained();
  console.log(now() - began);
  process.exit();
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

main().catch(fail);

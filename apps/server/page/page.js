// A client of the server's own API. Text from the user, the model or the server reaches the page
// only as text nodes, so none of it is ever parsed as markup.

const find = (selector, within = document) => within.querySelector(selector);
const dialog = find("dialog");
const prompt = find("#prompt");
const settings = find("#settings");
const fields = settings.elements;

const turns = [];
let running = null; // the AbortController of the reply that is being written

// The server

async function request(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (fields.key.value) headers.Authorization = `Bearer ${fields.key.value}`;
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server could not be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The server answered with status ${response.status}.`;
  if (response.status === 401) askForKey();
  throw new Error(message);
}

// Yields each chunk of a streamed reply. EventSource cannot POST.
async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection was lost before the reply ended.");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const data = line.slice("data:".length).trim();
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

function chatRequest() {
  const messages = fields.system.value ? [{ role: "system", content: fields.system.value }] : [];
  // Many templates demand that roles alternate, so a question that got no answer is left out.
  for (const { question, answer } of turns.filter((turn) => turn.answer)) {
    messages.push({ role: "user", content: question }, { role: "assistant", content: answer });
  }
  messages.push({ role: "user", content: turns.at(-1).question });
  const numberIn = (field) => (field.value === "" ? undefined : field.valueAsNumber);
  return {
    model: fields.model.value,
    messages,
    temperature: numberIn(fields.temperature),
    max_completion_tokens: numberIn(fields.limit),
    stream: true,
    stream_options: { include_usage: true },
  };
}

// The conversation

function showError(element, message) {
  element.textContent = message;
  element.hidden = !message;
}

// Appends where it can, which keeps the reader's selection while text streams in.
function growText(element, text) {
  const node = element.firstChild ?? element.appendChild(new Text());
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else node.data = text;
}

// Prose and fenced code take turns. The rest of Markdown reads well enough as it is written.
function showAnswer(element, answer) {
  const texts = answer.split(/^ *```[^`\n]*(?:\n|$)/m);
  texts.forEach((text, index) => {
    const isCode = index % 2 === 1;
    const block = element.children[index] ?? document.createElement(isCode ? "pre" : "p");
    if (!block.isConnected) element.append(block);
    if (!isCode) block.dir = "auto";
    growText(block, text.replace(/^\n+/, "").trimEnd());
    block.hidden = !block.textContent;
  });
  // What looked like a fence may turn out to be prose, as in "```x``` is code".
  while (element.children.length > texts.length) element.lastChild.remove();
}

function describeSpeed({ usage, timings }) {
  const count = (tokens) => `${tokens.toLocaleString("en")} token${tokens === 1 ? "" : "s"}`;
  const cached = usage.prompt_tokens_details?.cached_tokens;
  return [
    count(usage.completion_tokens),
    timings?.predicted_per_second && `${timings.predicted_per_second.toFixed(1)} tokens/s`,
    `prompt of ${count(usage.prompt_tokens)}` +
      (timings ? ` in ${Math.ceil(timings.prompt_ms).toLocaleString("en")} ms` : "") +
      (cached ? `, ${cached.toLocaleString("en")} cached` : ""),
  ];
}

// Follows the conversation's end, unless the reader has scrolled away from it.
function keepingTheEndInView(change) {
  const main = find("main");
  const wasAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 24;
  change();
  if (wasAtEnd) main.scrollTop = main.scrollHeight;
}

class Turn {
  answer = "";
  #facts = [];
  #view = find("#turn").content.firstElementChild.cloneNode(true);

  constructor(question) {
    this.question = question;
    this.#part(".question").textContent = question;
    this.#part(".copy").onclick = () => navigator.clipboard.writeText(this.answer);
    this.#part(".retry").onclick = () => {
      turns.pop().#view.remove();
      ask(question);
    };
    this.#view.ariaBusy = "true";
    find("#turns").append(this.#view);
    find("main").scrollTop = find("main").scrollHeight;
  }

  add(chunk) {
    const { delta, finish_reason: finishReason } = chunk.choices[0] ?? {};
    if (delta?.reasoning_content) {
      const reasoning = this.#part(".reasoning");
      if (!reasoning.textContent) Object.assign(this.#part("details"), { hidden: false, open: true });
      growText(reasoning, (reasoning.textContent + delta.reasoning_content).trimStart());
    }
    if (delta?.content) {
      if (!this.answer) this.#part("details").open = false;
      this.answer += delta.content;
      showAnswer(this.#part(".answer"), this.answer);
    }
    if (finishReason === "length") this.#facts.push("Cut off at the limit");
    if (chunk.usage) this.#facts.push(...describeSpeed(chunk));
  }

  end({ wasStopped, error }) {
    if (wasStopped) this.#facts.push("Stopped");
    else if (error) showError(this.#part(".error"), error.message);
    this.#part(".speed").textContent = this.#facts.filter(Boolean).join(" · ");
    // Browsers keep the clipboard from pages that come over plain HTTP from another machine.
    this.#part(".copy").hidden = !(this.answer && navigator.clipboard);
    this.#view.ariaBusy = "false";
  }

  #part(selector) {
    return find(selector, this.#view);
  }
}

async function ask(question) {
  const turn = new Turn(question);
  turns.push(turn);
  running = new AbortController();
  const { signal } = running;
  updateComposer();
  prompt.focus();
  let error = null;
  try {
    if (!fields.model.value) await loadModels();
    const body = JSON.stringify(chatRequest());
    const response = await request("v1/chat/completions", { method: "POST", body, signal });
    for await (const chunk of chunksOf(response)) keepingTheEndInView(() => turn.add(chunk));
  } catch (caught) {
    error = caught;
  }
  keepingTheEndInView(() => turn.end({ wasStopped: signal.aborted, error }));
  running = null;
  updateComposer();
}

// The composer

function updateComposer() {
  find("#send").hidden = running !== null;
  find("#send").disabled = !prompt.value.trim();
  find("#stop").hidden = running === null;
  keepingTheEndInView(() => {
    prompt.style.height = "auto";
    prompt.style.height = `${prompt.scrollHeight}px`;
  });
}

function stop() {
  running?.abort();
  prompt.focus();
}

prompt.oninput = updateComposer;
prompt.onkeydown = (event) => {
  // A phone's keyboard has no Shift+Enter, and in an input method Enter picks a word.
  const addsText = event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || addsText) return;
  event.preventDefault();
  find("#composer").requestSubmit();
};
find("#composer").onsubmit = (event) => {
  event.preventDefault();
  const question = prompt.value;
  if (running || !question.trim()) return;
  prompt.value = "";
  ask(question);
};
find("#stop").onclick = stop;
document.onkeydown = (event) => {
  if (event.key === "Escape" && !event.isComposing && !dialog.open) stop();
};
find("#new-chat").onclick = () => {
  stop();
  turns.length = 0;
  find("#turns").replaceChildren();
};

// Settings

// The key lasts only as long as the tab. A browser may deny all storage, and then nothing lasts.
function withStorage(name, action) {
  try {
    return action(name === "key" ? sessionStorage : localStorage, `tokenmill.${name}`);
  } catch {
    return null;
  }
}
const recall = (name) => withStorage(name, (storage, item) => storage.getItem(item)) ?? "";
const remember = ({ name, value }) =>
  withStorage(name, (storage, item) => storage.setItem(item, value));

function showSettings() {
  document.documentElement.dataset.theme = fields.theme.value;
  find("#model-name").textContent = fields.model.value;
}

function askForKey() {
  const reason = fields.key.value ? "The server refused this key." : "The server needs an API key.";
  showError(find("#settings-problem"), reason);
  dialog.showModal();
  fields.key.focus();
}

async function loadModels() {
  const names = (await (await request("v1/models")).json()).data.map((model) => model.id);
  const chosen = recall("model");
  fields.model.replaceChildren(...names.map((name) => new Option(name, name, name === chosen)));
  showError(find("#problem"), "");
  showSettings();
}

const connect = () => loadModels().catch((error) => showError(find("#problem"), error.message));

find("#open-settings").onclick = () => dialog.showModal();
settings.onchange = ({ target }) => {
  if (target.validity.valid) remember(target);
  showSettings();
};
settings.onsubmit = () => {
  if (!fields.model.value) connect();
};
dialog.onclose = () => {
  if (dialog.open) return; // a refused key has opened it again
  // Esc closes the dialog without checking it.
  for (const field of settings.querySelectorAll(":invalid")) field.value = recall(field.name);
  showError(find("#settings-problem"), "");
  prompt.focus();
};

for (const field of settings.querySelectorAll("[name]")) field.value = recall(field.name);
showSettings();
updateComposer();
connect();

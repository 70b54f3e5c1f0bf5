// Says what is being waited for, offers to stop it, and shows what went wrong.
import { button, fill, h } from "./dom.js";

// Quick answers pass without a flicker.
const PATIENCE = 300;

export class Status {
  constructor(stop) {
    this.waiting = new Set();
    this.words = h("span");
    this.busy = [h("progress"), this.words, button("Stop", stop)];
    this.element = h("div.status", { role: "status", hidden: true });
  }

  // The promise's value, or undefined if it failed or was stopped.
  async during(words, promise) {
    const task = { words, started: Date.now() };
    this.waiting.add(task);
    this.error = "";
    const timer = setInterval(() => this.update(), PATIENCE);
    try {
      return await promise;
    } catch (error) {
      this.error = error.message;
    } finally {
      clearInterval(timer);
      this.waiting.delete(task);
      this.update();
    }
  }

  update() {
    const [task] = this.waiting;
    const elapsed = task ? Date.now() - task.started : 0;
    const isBusy = elapsed >= PATIENCE / 2;
    this.element.hidden = !isBusy && !this.error;
    if (!isBusy) return void fill(this.element, h("span.error", this.error));
    const hint = elapsed > 8000 ? " If the kernel was restarted, run the cell again." : "";
    this.words.textContent = `${task.words}… ${Math.round(elapsed / 1000)} s.${hint}`;
    if (!this.words.isConnected) fill(this.element, this.busy);
  }
}

// The JavaScript side of lib.rs. It uses nothing that only Node has.

export class Explainer {
  #exports;

  /** The vector instructions that the module was built for. */
  simd;

  /** Takes a compiled WebAssembly.Module and the bytes of a model file. */
  static async load(module, modelFile) {
    const explainer = new Explainer();
    explainer.#exports = (await WebAssembly.instantiate(module)).exports;
    explainer.simd = explainer.#call("load", modelFile).simd;
    return explainer;
  }

  /** Gives raw `predictions`, and `values` as one list: rows by features by outputs. */
  explain(request) {
    return this.#call("explain", new TextEncoder().encode(JSON.stringify(request)));
  }

  #call(name, input) {
    this.#buffer(input.length).set(input);
    const length = this.#exports[name]();
    const reply = JSON.parse(new TextDecoder().decode(this.#buffer(length)));
    if (reply.error) throw new Error(reply.error);
    return reply;
  }

  #buffer(length) {
    // An address arrives as a signed number. Asking for it may also replace the memory's buffer.
    const address = this.#exports.buffer(length) >>> 0;
    return new Uint8Array(this.#exports.memory.buffer, address, length);
  }
}

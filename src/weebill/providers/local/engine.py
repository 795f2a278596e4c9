"""llama.cpp through its C interface. Everything here blocks, and belongs to one thread.

The library's own `Llama` class points the process's stdout at /dev/null while it loads, which would
swallow the screen, and cannot be stopped while it reads a prompt.
"""

import codecs
import ctypes
import json
import os
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_cpp as llama
from llama_cpp.llama_chat_format import Jinja2ChatFormatter
from llama_cpp.llama_grammar import json_schema_to_gbnf
from msgspec import Struct

from weebill.core.errors import ConfigError
from weebill.core.messages import Usage
from weebill.core.provider import ModelError

DEFAULT_WINDOW = 16_384  # Unless the model's own is smaller. The cache takes memory for all of it.
UNSTABLE_END = 256  # Tokens that the next prompt may not repeat: a closing question, the generation prompt.
MIN_REPLY = 64  # Tokens that a prompt must leave.
_ERROR = 4  # Of ggml_log_level.
_errors: deque[str] = deque(maxlen=3)

Turns = list[dict[str, str]]


def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _ERROR:
        _errors.append(text.decode(errors="replace").strip())


_log = llama.llama_log_callback(_keep_errors)  # Held here, since C keeps only the pointer.
llama.llama_log_set(_log, None)
llama.llama_backend_init()


class GenerationJob(Struct):
    turns: Turns
    max_tokens: int  # Tokens of the reply.
    temperature: float | None
    schema: dict[str, Any] | None
    stop: threading.Event
    end: str = ""  # The reply ends once it holds this.


class Engine:
    """A loaded model and its KV cache, which is reused for the prefix that two prompts share."""

    def __init__(self, file: Path, window: int | None, threads: int | None, gpu_layers: int) -> None:
        _errors.clear()
        options = llama.llama_model_default_params()
        options.n_gpu_layers = gpu_layers
        self._model = llama.llama_model_load_from_file(os.fsencode(file), options)
        if not self._model:
            why = _errors[0] if _errors else "no cause was given"
            raise ConfigError(f"Cannot load {file}: {why}. Download it again, or choose another model.")
        self._context = None
        try:
            self._open(file, window, threads)
        except BaseException:
            self.close()
            raise

    def _open(self, file: Path, window: int | None, threads: int | None) -> None:
        self._vocab = llama.llama_model_get_vocab(self._model)
        self.billions: float = llama.llama_model_n_params(self._model) / 1e9
        trained = llama.llama_model_n_ctx_train(self._model)
        self.window: int = min(window or DEFAULT_WINDOW, trained)
        if not (template := llama.llama_model_chat_template(self._model, None)):
            raise ConfigError(f"{file} has no chat template. Choose an instruct or chat model.")
        ends = (llama.llama_vocab_eos(self._vocab), llama.llama_vocab_bos(self._vocab))
        eos, bos = (self._piece(token).decode(errors="replace") if token >= 0 else "" for token in ends)
        self._template = Jinja2ChatFormatter(template.decode(errors="replace"), eos, bos)
        # Small batches on a CPU, so that an interrupt does not wait long.
        self._batch = 512 if llama.llama_supports_gpu_offload() else 64
        options, cores = llama.llama_context_default_params(), os.cpu_count() or 1
        options.n_ctx, options.n_batch, options.n_ubatch = self.window, self._batch, self._batch
        options.n_threads = options.n_threads_batch = threads or (cores // 2 if cores > 4 else cores)
        self._context = llama.llama_init_from_model(self._model, options)
        if not self._context:
            raise ConfigError(f"No memory for a window of {self.window:,} tokens. Lower --context-window.")
        self._memory: Any = llama.llama_get_memory(self._context)
        self._cached: list[int] = []
        # Such models cannot forget their last tokens, so they go back to a saved state instead.
        self._recurrent: bool = llama.llama_model_is_recurrent(self._model) or llama.llama_model_is_hybrid(
            self._model
        )
        self._saved: tuple[list[int], Any] = ([], None)

    def close(self) -> None:
        if self._context:
            llama.llama_free(self._context)
        llama.llama_model_free(self._model)

    def generate(self, job: GenerationJob, deliver: Callable[[str], object]) -> tuple[Usage, bool]:
        """Returns the usage, and whether the reply ran into its limit."""
        turns = [{**turn, "content": self._escape_control_tokens(turn["content"])} for turn in job.turns]
        prompt = self._prompt(turns, True)
        if len(prompt) + min(MIN_REPLY, job.max_tokens) > self.window:
            raise ModelError(
                f"The prompt has {len(prompt):,} tokens, and the window holds {self.window:,}.", "overflow"
            )
        usage = Usage(cache_read=self._reuse_cache(prompt[:-1]), cost=0.0)
        usage.input = len(prompt) - usage.cache_read
        if self._recurrent:
            stable_length = len(prompt) - UNSTABLE_END
            if stable_length > len(self._cached) and self._evaluate(
                prompt[len(self._cached) : stable_length], job.stop
            ):
                self._save_state()
        running = self._evaluate(prompt[len(self._cached) :], job.stop)
        sampler, decoder = self._sampler(job), codecs.getincrementaldecoder("utf-8")("replace")
        recent = ""
        try:
            while running and usage.output < min(job.max_tokens, self.window - len(prompt)):
                token = llama.llama_sampler_sample(sampler, self._context, -1)
                usage.output += 1
                if llama.llama_vocab_is_eog(self._vocab, token):
                    return usage, False
                if text := decoder.decode(self._piece(token)):
                    deliver(text)
                    recent = recent[-len(job.end) :] + text if job.end else ""
                if job.end and job.end in recent:
                    return usage, False
                running = self._evaluate([token], job.stop)
            return usage, True
        finally:
            llama.llama_sampler_free(sampler)

    def _prompt(self, turns: Turns, add_generation_prompt: bool) -> list[int]:
        self._template.add_generation_prompt = add_generation_prompt
        try:
            text = self._template(messages=turns, enable_thinking=False).prompt
        except Exception as error:  # The template is the model maker's code, and may raise anything.
            if turns[0]["role"] == "system" and len(turns) > 1:  # Some know no system turn.
                first = {**turns[1], "content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}
                return self._prompt([first, *turns[2:]], add_generation_prompt)
            raise ModelError(f"The model's chat template failed: {error}. Choose another model.") from None
        tokens, bos = self._tokens(text), llama.llama_vocab_bos(self._vocab)
        return (
            [bos, *tokens] if llama.llama_vocab_get_add_bos(self._vocab) and tokens[:1] != [bos] else tokens
        )

    def _escape_control_tokens(self, text: str) -> str:
        """A file that holds a control token such as <|im_end|> must not end the turn."""
        for token in set(self._tokens(text)):
            if llama.llama_vocab_is_control(self._vocab, token):
                mark = self._piece(token).decode(errors="replace")
                text = text.replace(mark, f"{mark[:1]}\u200b{mark[1:]}") if mark else text
        return text

    def _tokens(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (len(data) + 8))()
        return list(
            tokens[: llama.llama_tokenize(self._vocab, data, len(data), tokens, len(tokens), False, True)]
        )

    def _piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(1024)
        size = llama.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
        return buffer.raw[: max(size, 0)]

    def _reuse_cache(self, tokens: list[int]) -> int:
        """Keep as much of the cache as these tokens start with."""
        shared, (saved, state) = _common_prefix(self._cached, tokens), self._saved
        if shared == len(self._cached) or (
            not self._recurrent and llama.llama_memory_seq_rm(self._memory, 0, shared, -1)
        ):
            del self._cached[shared:]
            return shared
        self._clear_cache()
        if saved and tokens[: len(saved)] == saved:
            loaded = llama.llama_state_seq_set_data(self._context, state, len(state), 0)
            self._cached = list(saved) if loaded else []
        return len(self._cached)

    def _clear_cache(self) -> None:
        llama.llama_memory_clear(self._memory, False)
        self._cached = []

    def _save_state(self) -> None:
        state = (ctypes.c_uint8 * llama.llama_state_seq_get_size(self._context, 0))()
        written = llama.llama_state_seq_get_data(self._context, state, len(state), 0)
        self._saved = (list(self._cached) if written else [], state)

    def _evaluate(self, tokens: list[int], stop: threading.Event) -> bool:
        """Run the tokens through the model, into the cache. False if `stop` was set."""
        for start in range(0, len(tokens), self._batch):
            if stop.is_set():
                return False
            part = tokens[start : start + self._batch]
            array = (llama.llama_token * len(part))(*part)
            if code := llama.llama_decode(self._context, llama.llama_batch_get_one(array, len(part))):
                self._clear_cache()
                raise ModelError(f"llama.cpp failed with code {code}. Try a lower --context-window.")
            self._cached += part
        return True

    def _sampler(self, job: GenerationJob) -> Any:
        temperature = 0.6 if job.temperature is None else job.temperature
        samplers = []
        if job.schema:
            grammar = json_schema_to_gbnf(json.dumps(job.schema)).encode()
            samplers.append(llama.llama_sampler_init_grammar(self._vocab, grammar, b"root"))
            if not samplers[0]:
                raise ModelError("llama.cpp cannot hold a reply to this schema.")
        samplers += [llama.llama_sampler_init_top_k(40), llama.llama_sampler_init_min_p(0.05, 1)]
        samplers += [
            llama.llama_sampler_init_temp(temperature),
            llama.llama_sampler_init_dist(llama.LLAMA_DEFAULT_SEED),
        ]
        chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        for link in samplers:
            llama.llama_sampler_chain_add(chain, link)
        return chain


def _common_prefix(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))

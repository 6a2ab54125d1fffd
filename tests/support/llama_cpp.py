"""llama.cpp's server on loopback, with a real model that is small enough for any machine."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import requests
import safetensors
from filelock import FileLock
from huggingface_hub import hf_hub_download

from orchestrator.shipped import cache_folder

PROGRAM = "llama-server"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 512


@dataclass(frozen=True)
class LlamaCpp:
    url: str

    def ask(self, route, body=None):
        with requests.Session() as client:
            client.trust_env = False  # no proxy
            answer = client.request("POST" if body else "GET", f"{self.url}/{route}", json=body, timeout=60)
        answer.raise_for_status()
        return answer

    def prompt_tokens(self, messages):
        prompt = self.ask("apply-template", {"messages": messages}).json()["prompt"]
        return len(self.ask("tokenize", {"content": prompt}).json()["tokens"])

    def counters(self):
        """The prompt tokens that it has evaluated, without the cached ones, and the tokens that it has generated."""
        metrics = dict(re.findall(r"^llamacpp:(\w+) (\S+)$", self.ask("metrics").text, re.M))
        return int(metrics["prompt_tokens_total"]), int(metrics["tokens_predicted_total"])


@contextmanager
def llama_cpp(log):
    command = [PROGRAM, "--model", model_file(), "--ctx-size", str(CONTEXT), "--parallel", "1", "--metrics"]
    command += ["--threads", "1"]  # its threads spin while they wait for one another, which is slow on a busy machine
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command += ["--host", host, "--port", str(port)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            server, deadline = LlamaCpp(f"http://{host}:{port}"), time.monotonic() + 60
            while not _is_ready(server):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


def _is_ready(server):
    with suppress(requests.RequestException):
        return server.ask("health").ok
    return False


def model_file():
    """The model's makers publish safetensors, and llama.cpp reads only GGUF."""
    path = cache_folder() / "models" / f"{Path(MODEL).name}-f16.gguf"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
            (folder,) = {Path(hf_hub_download(MODEL, file)).parent for file in files}  # a mirror may list no files
            _convert(folder, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
    return path


def _convert(folder, path):
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, folder)
    _add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    numbers, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)  # the chat template too


def _add_weights(writer, folder, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    # Rotary embedding turns a head's rows in pairs: its two halves in the original, and neighbours in GGUF.
    paired = [row for first in range(head // 2) for row in (first, first + head // 2)]
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        stored = np.frombuffer(tensor["data"], np.uint8)
        weights = gguf.dequantize(stored, gguf.GGMLQuantizationType[tensor["dtype"]]).reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = np.concatenate([rows[paired] for rows in np.split(weights, len(weights) // head)])
        kind = np.float16 if weights.ndim > 1 else np.float32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.astype(kind))

"""A strict, scripted model server for tests and benchmarks. It needs only the standard library.

    with ModelServer() as server:
        server.script(call("Read", file_path="a.py"), "It prints hello.")
        run_the_agent(server.url)
        assert "hello" in server.requests[1].results[0]
        assert not server.rejections

API formats (streamed or not), over HTTP/1.1 on 127.0.0.1:

    anthropic   /v1/messages, /v1/models, /v1/models/ID   base URL: server.url
    chat        /v1/chat/completions, /v1/models          base URL: server.url + "/v1"
    responses   /v1/responses                             base URL: server.url + "/v1"
    ollama      /api/chat, /api/{show,tags,ps,version}    base URL: server.url

ModelServer(...): each option is also an attribute that can be changed while it runs.

    key="k"          any other key, or none, gets 401
    models=[...]     what the listings show; any other model gets 404 (default: any model is served)
    window=N         context size. Anthropic and Chat count the output limit too. Ollama's is the smaller of
                     N and num_ctx (default 4096), and it cuts silently unless truncate and shift are false
    advertised=N     the window that listings report, if not the true one; 0 reports none
    overflow="..."   wording of the overflow error, with {tokens}, {output}, {total} and {window}
    capabilities=    of "completion", "tools", "thinking", "vision" (default: all); or {model: [...]}
    dialect=         for Chat: "deepseek", "openrouter", "gemini", "vllm", "llamacpp", "mistral", "zai", or
                     "max_tokens" (no max_completion_tokens). With a dialect, Ollama's listings are 404
    loading=N        the next N requests of any kind get llama.cpp's 503
    keep=False | N   once answered, requests (all, or all but the last N) keep only their scalar fields
    port=N

    script(*items)   queue one item per model request: a string, call(...), a list of calls, a Reply, or a
                     function (Seen) -> any of these
    respond = fn     used when the queue is empty; it may block. With neither, the answer is a 400
    requests         accepted model requests (Seen), in order, those that got a scripted fault included
    rejections       why each 400 was given. Scripted faults, 401, 404 and 503 are not listed
    refused          the model requests (Seen) that got a 400, 401, 404 or 503 from the server's own rules
    probes           "GET /v1/models" and so on, for each request that was not for a reply
    connections      how many TCP connections were accepted
    pending          how many scripted items are left
    wait_for(n)      block until n requests were accepted; returns the nth

Seen: api, path, headers, body, raw, time, done, model, system, tools, messages, results, last, text,
tokens, max_output, truncated, aborted, ended and extends(earlier). See seen.py.

Reply(text, thinking, calls, ...):

    usage=Usage(input, output, cache_read, cache_write), or a dict of these; input excludes the cached tokens.
                     What is not given is estimated at 4 bytes a token
    stop=            "end", "tool", "length" or "refusal" (or any API's word for one), translated for the
                     API; anything else is sent as it is ("failed" is response.failed, with error= and code=)
    redacted=True    a redacted_thinking block (Anthropic)
    chunk=N, delay=S, wait=S, hold=Event
                     characters a delta; seconds between deltas; seconds before the response begins; pause
                     after the first delta until the event is set
    hold_end=Event   pause after the last delta until the event is set

Faults:

    Reply(status=429, headers={"retry-after": "1"})   in the API's error shape; also error="message",
                                                      code="...", or body= (bytes, text or JSON) for all of it
    Reply(quota=True)                 the 429 that will not clear
    Reply("hi", stream_error=True)    an overload event in a 200 stream, after one delta (or ="message")
    Reply("hi", stall=True)           one delta, then only pings (silence on Ollama) until the client leaves
    Reply("hi", close=True)           the body ends properly, with no final event
    Reply("hi", drop=True)            the same, but the connection is cut
        after=N                       moves any of these four to after N deltas
    Reply(thinking="x", cut_signature=True)           the connection is cut after the thinking text
    Reply(calls=[...], cut_arguments=True, stop=...)  the last call's JSON ends mid-string (default stop:
                                      "length"). Ollama sends no call then, or with another stop a parse error
    Reply(calls=[...], blank=True)    a blank text block before the calls
    Reply()                           an empty reply
    Reply(calls=[...], index="zero" | "none", ids=False)   Chat and Ollama calls with a bad index, or no id
    Call("Read", {...}, id="call_0")  a chosen (so, reusable) id; the arguments may be raw text
    patch_call("update_file", "a.py", "@@...")   an item of the native apply_patch tool, on Responses
    Reply(raw=b"HTTP/1.1 ...")        these bytes, then the connection closes
    Reply.captured(b"HTTP/1.1 ...")   a saved response with a de-chunked body, framed anew

The rules are in rules.py and each API's read(). Some are stricter than the real service, because a client
that breaks them has a bug: pairing and unknown fields are checked on every API, and thinking from another
model is refused. Known Claude ids (catalog.py) have their own thinking types and limits. Current
Claude and GPT ids send no thinking text unless the request asks for a summary. Signatures are stateless,
so they hold across servers; to that end "openrouter" adds a suffix to the id of a call that follows thinking.

sdk_check.check_request(seen, allow=[a dialect's fields]) checks a body against its vendor SDK's types.
`python -m tests.modelserver [--port N] [SCRIPT.json]` runs a server for trying things by hand.
"""

from .script import Call, Reply, Usage, call, patch_call
from .seen import Image, Message, Result, Seen
from .server import ModelServer

__all__ = [
    "Call",
    "Image",
    "Message",
    "ModelServer",
    "Reply",
    "Result",
    "Seen",
    "Usage",
    "call",
    "patch_call",
]

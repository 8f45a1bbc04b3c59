import asyncio
import contextlib
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import mast_tracer
from mast_tracer.runs import Run
from tests.support.scripted_model import INPUT_TOKENS, Call, ScriptedModel, in_order

REPLY = "The train to Lyon leaves at noon from platform four."
ASK = {"model": "m", "messages": [{"role": "user", "content": "When?"}]}
EXCHANGE = [("user", "When?"), ("assistant", REPLY)]


@pytest.fixture
def model():
    with ScriptedModel(lambda request: REPLY) as model:
        yield model


@pytest.fixture
def client(model):
    with openai.OpenAI(base_url=model.url, api_key="x", max_retries=0) as client:
        yield client


def user(text):
    return {"role": "user", "content": text}


def chat(client, messages):
    messages.append(client.chat.completions.create(model="m", messages=messages).choices[0].message)
    return messages[-1]


def helper_stream(client):
    with client.chat.completions.stream(**ASK, stream_options={"include_usage": True}) as stream:
        stream.until_done()


WAYS = {
    "plain": lambda client: client.chat.completions.create(**ASK),
    "generator of messages": lambda client: client.chat.completions.create(model="m", messages=iter(ASK["messages"])),
    "parse": lambda client: client.chat.completions.parse(**ASK),
    "raw": lambda client: client.chat.completions.with_raw_response.create(**ASK).parse(),
    "raw stream": lambda client: list(
        client.chat.completions.with_raw_response.create(
            **ASK, stream=True, stream_options={"include_usage": True}
        ).parse()
    ),
    "stream helper": helper_stream,
    "responses": lambda client: client.responses.create(model="m", input="When?"),
    "responses stream": lambda client: list(client.responses.create(model="m", input="When?", stream=True)),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_call_gives_the_exchange_and_its_tokens(traced, client, way):
    mast_tracer.init()  # a second time
    WAYS[way](client)

    assert traced.steps() == EXCHANGE
    assert [span["gen_ai.usage.input_tokens"] for span in traced.spans("model")] == [INPUT_TOKENS]


def test_cached_tokens_are_reported(traced, client):
    with mast_tracer.run("task"):
        client.chat.completions.create(**ASK)
    assert [span["gen_ai.usage.cache_read.input_tokens"] for span in traced.spans("model")] == [1]


def test_a_stream_keeps_its_type_its_with_and_its_early_close(traced, client):
    with mast_tracer.run("task"):
        with client.chat.completions.create(**ASK, stream=True) as stream:
            assert type(stream) is openai.Stream
            assert [next(stream).choices[0].delta.content for _ in range(2)] == [None, REPLY[:8]]
        assert stream.response.is_closed
        assert (len(traced.spans("model")), traced.steps()[-1]) == (1, ("assistant", REPLY[:8]))
        stream.close()
        del stream
        gc.collect()

    assert len(traced.spans("model")) == 1


@pytest.mark.parametrize("chunks", [2, None])
async def test_so_does_an_async_stream(traced, model, chunks):
    async with openai.AsyncOpenAI(base_url=model.url, api_key="x") as client:
        async with await client.chat.completions.create(**ASK, stream=True) as stream:
            assert type(stream) is openai.AsyncStream
            _ = [await anext(stream) for _ in range(chunks)] if chunks else [chunk async for chunk in stream]
        assert stream.response.is_closed

    assert (len(traced.spans("model")), traced.steps()[-1]) == (1, ("assistant", REPLY[:8] if chunks else REPLY))


def test_a_stream_left_open_ends_with_its_run(traced, client):
    with mast_tracer.run("task"):
        stream = client.chat.completions.create(**ASK, stream=True)
    list(stream)

    assert [span.kind for span in traced.spans()] == ["start", "message", "model", "run"]


def test_a_streamed_tool_call_is_put_together_and_answered(traced, client, model):
    model.script = in_order(Call("trains", {"to": "Lyon Part-Dieu"}), REPLY)
    with client.chat.completions.stream(**ASK) as stream:
        request = stream.get_final_completion().choices[0].message
    chat(
        client, [*ASK["messages"], request, {"role": "tool", "tool_call_id": request.tool_calls[0].id, "content": "12"}]
    )

    assert traced.steps() == [EXCHANGE[0], ("assistant", "trains()"), ("assistant", "trains -> 12"), EXCHANGE[1]]
    assert traced.spans("tool")[0]["gen_ai.tool.call.arguments"] == '{"to": "Lyon Part-Dieu"}'
    assert len(traced.spans("start")) == 1


def test_responses_chain_by_their_id(traced, client, model):
    model.script = in_order(Call("trains", {}), REPLY)
    first = client.responses.create(model="m", input="When?", instructions="Be brief.")
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "12"}
    client.responses.create(model="m", input=[result], previous_response_id=first.id, instructions="Be brief.")

    assert traced.steps() == [EXCHANGE[0], ("assistant", "trains()"), ("assistant", "trains -> 12"), EXCHANGE[1]]
    assert (len(traced.spans("start")), traced.role_prompts()) == (1, ["assistant"])


def test_an_error_passes_through_and_a_retry_repeats_no_step(traced, client, model):
    model.script = in_order(500, REPLY)
    with mast_tracer.run("task"):
        with pytest.raises(openai.InternalServerError):
            client.chat.completions.create(**ASK)
        client.chat.completions.create(**ASK)

    assert traced.steps() == EXCHANGE
    assert [span["error.type"] for span in traced.spans("model")] == ["InternalServerError", None]


def test_when_a_hook_fails_results_and_exceptions_are_unchanged(traced, client, model, monkeypatch, caplog):
    model.script = in_order(REPLY, REPLY, 400)
    with mast_tracer.run("task"), monkeypatch.context() as broken:
        broken.setattr(Run, "model_call", lambda *_, **__: 1 / 0)
        assert client.chat.completions.create(**ASK).choices[0].message.content == REPLY
        broken.setattr(Run, "message", lambda *_, **__: 1 / 0)
        assert len(list(client.chat.completions.create(**ASK, stream=True))) == 9
        with pytest.raises(openai.BadRequestError) as raised:
            client.chat.completions.create(**ASK)

    assert not isinstance(raised.value.__context__, ZeroDivisionError)
    assert caplog.text.count("a hook failed") == 1
    mast_tracer.flush(60)
    assert any("hook_error" in headers.get("X-Mast-Dropped", "") for headers in traced.headers)


@pytest.mark.parametrize("style", ["appended", "window", "all as user", "scratchpad"])
def test_bytes_grow_with_new_content_and_not_with_history(traced, client, model, style):
    model.script = lambda request: f"Reply number {request.number} " + "r" * 200
    history = [{"role": "user" if n % 2 else "assistant", "content": f"Old {n} " + "o" * 200} for n in range(199)]
    history = history if style == "appended" else []
    for turn in range(12):
        history.append(user(f"Question {turn} " + "q" * 200))
        messages = {
            "window": history[-3:],
            "all as user": [user(message["content"]) for message in history],
            "scratchpad": [user("\n".join(message["content"] for message in history))],
        }.get(style, history)
        history.append({"role": "assistant", "content": chat(client, list(messages)).content})

    assert len(traced.spans("start")) <= 2  # once more if it turns out to be resumed
    assert len(traced.steps()) == 24
    assert max(len(text) for _, text in traced.steps()) < 230


def test_unnamed_agents_who_answer_each_other_are_one_run_and_told_apart(traced, client, model):
    model.script = lambda request: f"{request.system} says this at turn {request.number}."
    histories = [[{"role": "system", "content": prompt}] for prompt in ("The programmer", "The tester")]
    said = "Write a game."
    for turn in range(4):
        histories[turn % 2].append(user(said))
        said = chat(client, histories[turn % 2]).content

    assert [agent for agent, _ in traced.steps()] == ["user", "assistant", "assistant-2", "assistant", "assistant-2"]
    assert len(traced.spans("start")) == 1


def test_a_servers_like_conversations_are_not_one_run(traced, client):
    conversations = [[user("When?")] for _ in range(6)]
    with ThreadPoolExecutor(2) as workers:
        list(workers.map(lambda messages: chat(client, messages), conversations))
        list(workers.map(lambda messages: chat(client, [*messages, user("Thanks")]), conversations))

    runs = [traced.steps(start["mast.run.id"]) for start in traced.spans("start")]
    assert runs == [[*EXCHANGE, ("user", "Thanks"), EXCHANGE[1]]] * 6


def test_parallel_samples_are_branches_that_their_conversations_keep(traced, client, model):
    together = threading.Barrier(3)

    def script(request):
        if request.number < 3:
            together.wait(60)
        return f"Sample {request.number}"

    def sample(messages):
        with client.chat.completions.stream(model="m", messages=messages) as stream:
            return [
                *messages,
                {"role": "assistant", "content": stream.get_final_completion().choices[0].message.content},
            ]

    model.script = script
    with mast_tracer.run("task"), ThreadPoolExecutor(3) as workers:
        for messages in sorted(workers.map(sample, [[user("When?")]] * 3), key=str):
            chat(client, [*messages, user("Sure?")])

    branches = {span.step[1]: span["mast.branch"] for span in traced.spans("message")}
    first, second = ([branches[f"Sample {number}"] for number in numbers] for numbers in ((0, 1, 2), (3, 4, 5)))
    assert first == second
    assert len(set(first)) == 3


@pytest.mark.parametrize("earlier", [[], [user("Hello"), {"role": "assistant", "content": "Good day."}]])
@pytest.mark.parametrize("block", [lambda: mast_tracer.run("task"), contextlib.nullcontext])
def test_only_replies_from_before_the_run_make_it_a_resumed_one(traced, client, block, earlier):
    messages = list(earlier)
    with block():
        for question in ("When?", "Sure?"):
            messages.append(user(question))
            chat(client, messages)

    assert any(span["mast.run.resumed"] for span in traced.spans("start")) == bool(earlier)


async def test_a_conversation_holds_across_tasks(traced, model):
    async with openai.AsyncOpenAI(base_url=model.url, api_key="x") as client:
        messages = []
        for question in ("When?", "Sure?"):
            messages.append(user(question))
            reply = await asyncio.create_task(client.chat.completions.create(model="m", messages=messages))
            messages.append(reply.choices[0].message)

    assert (len(traced.spans("start")), len(traced.steps())) == (1, 4)


@pytest.mark.parametrize("block", [lambda: mast_tracer.run("task"), contextlib.nullcontext])
def test_what_the_program_reports_itself_does_not_count_twice(traced, client, model, block):
    model.script = in_order(Call("trains", {}), REPLY, "Goodbye.")
    messages = [user("When?")]
    with block():
        call = chat(client, messages).tool_calls[0]
        mast_tracer.tool_call("assistant", "trains", {}, "12")
        messages.append({"role": "tool", "tool_call_id": call.id, "content": "12"})
        for _ in range(2):
            mast_tracer.message("assistant", chat(client, messages).content)

    assert [text for _, text in traced.steps()] == ["When?", "trains()", "trains -> 12", REPLY, "Goodbye."]
    assert traced.spans("tool")[0]["gen_ai.tool.call.id"] == call.id


def test_shutdown_removes_the_hooks(traced):
    assert hasattr(openai._base_client.SyncAPIClient.request, "__wrapped__")
    mast_tracer.shutdown()
    assert not hasattr(openai._base_client.SyncAPIClient.request, "__wrapped__")

"""How each instrumentation is told to send content."""

from mast_monitor.inputs.dialects.observation import Observation

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_LATEST = "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
LITELLM = "litellm"
LITELLM_SPANS = "USE_OTEL_LITELLM_REQUEST_SPAN=true"  # or each call overwrites the span around it

_BY_DIALECT = {
    "mast": "Pass the text, arguments and results to the tracer's calls.",
    "openinference": "For OpenInference, unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other "
    "OPENINFERENCE_HIDE_ variables, and the same options of TraceConfig.",
    "openllmetry": "For OpenLLMetry, set TRACELOOP_TRACE_CONTENT=true.",
    "vercel": "For the Vercel AI SDK, leave recordInputs and recordOutputs on in the call's telemetry settings.",
    "claude-code": "For Claude Code, set OTEL_LOGS_EXPORTER=otlp OTEL_LOG_USER_PROMPTS=1 OTEL_LOG_TOOL_DETAILS=1 "
    "OTEL_LOG_TOOL_CONTENT=1.",
    "codex": "For Codex CLI, set exporter, trace_exporter and log_user_prompt under [otel]. It then sends its prompts "
    "and tool calls, but no replies. To check those too, replay ~/.codex/sessions.",
    "gemini-cli": 'In Gemini CLI\'s telemetry settings, set "traces" and "logPrompts" to true.',
    "langfuse": "Leave capture_input and capture_output on in Langfuse's @observe.",
    "mlflow": "Give each MLflow span its inputs and outputs, as @mlflow.trace and autolog() do.",
    "adk": f"For Google ADK, set {_CAPTURE}=true and export logs to /v1/logs too, and "
    "unset ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS.",
}
_FOR_SPANS = {
    "claude-code": "For Claude Code, set CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 OTEL_TRACES_EXPORTER=otlp.",
    "codex": "For Codex CLI, set trace_exporter under [otel] as exporter is set, with /v1/traces for /v1/logs.",
}
# The GenAI conventions leave the switch to each instrumentation.
_BY_SCOPE = {
    "pydantic-ai": "Set include_content=True in Pydantic AI's InstrumentationSettings.",
    "opentelemetry.instrumentation.ag2": "Pass capture_content=True to AG2's TelemetryMiddleware, or in classic AG2 "
    "capture_messages=True to instrument_llm_wrapper.",
    "autogen-core": "AutoGen records content only in a team's runtime spans. Run the agent in a team, instrument its "
    "model client, or use mast_tracer.init().",
    "agent_framework": "For Microsoft Agent Framework, set ENABLE_SENSITIVE_DATA=true.",
    "com.anthropic.sdk": "For Anthropic's client, set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content. A client "
    'with the open_telemetry option ignores that: give the option\'s traces the content_mode "content".',
    LITELLM: f"For LiteLLM, leave turn_off_message_logging=False, and set {_CAPTURE}=span_only and {LITELLM_SPANS}.",
    "opentelemetry.instrumentation.openai.": _BY_DIALECT["openllmetry"],
    "strands": "For Strands, unset OTEL_SEMCONV_STABILITY_OPT_IN, or take gen_ai_unredacted_attributes out of it.",
    "semantic_kernel": "For Semantic Kernel, set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE"
    "=true, and export the semantic_kernel logger's records to /v1/logs.",
    "openlit": "Pass capture_message_content=True to openlit.init. With OpenAI's Responses API it leaves out "
    "tool results: give each tool a span too.",
}
_GENAI = (
    f"For OpenTelemetry's own instrumentations, set {_LATEST} and {_CAPTURE}=SPAN_ONLY. Older ones take the value "
    "true and write log records: export those to /v1/logs too. OpenLLMetry's take TRACELOOP_TRACE_CONTENT=true."
)


def fix_for(observation: Observation) -> str:
    """The scope comes first: an emitter may borrow another's attributes, but not its settings."""
    by_scope = (fix for scope, fix in _BY_SCOPE.items() if observation.scope.startswith(scope))
    return next(by_scope, None) or _BY_DIALECT.get(observation.dialect, _GENAI)


def fix_for_program(dialects: set[str], *, spans: bool = False) -> str | None:
    """For a coding agent, whose user has only its settings to change."""
    return next((_FOR_SPANS[name] if spans else _BY_DIALECT[name] for name in _FOR_SPANS if name in dialects), None)

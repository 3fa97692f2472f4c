using System.Diagnostics.CodeAnalysis;
using System.Globalization;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Tokenmill;

/// <summary>The options of a chat, or of one reply. One that is null is left as it was.</summary>
/// <remarks>
/// Setting <see cref="Temperature"/>, <see cref="TopK"/>, <see cref="TopP"/> or <see cref="Seed"/> asks
/// for sampling. With none of them, the model's configuration decides.
/// </remarks>
public sealed record ChatOptions
{
    /// <summary>The system prompt. It is kept when older turns are dropped.</summary>
    public string? System { get; init; }

    /// <summary>The most tokens in a reply. By default there is no limit.</summary>
    public int? MaxNewTokens { get; init; }

    /// <summary>The most tokens in prompt and reply together. By default, the model's context.</summary>
    public int? MaxContextTokens { get; init; }

    /// <summary>Whether old turns make room when the context fills. By default they do.</summary>
    public bool? DropTurns { get; init; }

    /// <summary>The reply ends before the first of these in its text.</summary>
    public IReadOnlyList<string>? Stop { get; init; }

    /// <summary>From 0 up, and 0 is greedy.</summary>
    public double? Temperature { get; init; }

    /// <summary>Samples from this many of the likeliest tokens. 0 is off.</summary>
    public int? TopK { get; init; }

    /// <summary>Samples from the likeliest tokens that have this much probability together. 1 is off.</summary>
    public double? TopP { get; init; }

    /// <summary>From 0 up. Each reply's sampling starts from it.</summary>
    public int? Seed { get; init; }

    /// <summary>Above 0, and 1 is off.</summary>
    public double? RepetitionPenalty { get; init; }

    /// <summary>From -2 to 2. Taken from a token's logit for each time that the reply has it.</summary>
    public double? FrequencyPenalty { get; init; }

    /// <summary>From -2 to 2. Taken from the logit of each token that the reply has.</summary>
    public double? PresencePenalty { get; init; }

    /// <summary>From -100 to 100, added to the logits of token ids.</summary>
    public IReadOnlyDictionary<int, double>? LogitBias { get; init; }

    /// <summary>Asks for <see cref="ChatReply.Logprobs"/>, with 0 to 20 alternatives for each token.</summary>
    public int? Logprobs { get; init; }

    /// <summary>A JSON Schema that the reply's text must match.</summary>
    [StringSyntax(StringSyntaxAttribute.Json)]
    public string? JsonSchema { get; init; }

    /// <summary>A regular expression that the reply's text must match.</summary>
    public string? Regex { get; init; }

    /// <summary>A Lark grammar that the reply's text must match.</summary>
    public string? LarkGrammar { get; init; }

    /// <summary>What the model may call.</summary>
    public IReadOnlyList<Tool>? Tools { get; init; }

    /// <summary>Whether it must call a tool, and which.</summary>
    public ToolChoice? ToolChoice { get; init; }

    /// <summary>With false, the reply ends after its first call.</summary>
    public bool? ParallelToolCalls { get; init; }

    /// <summary>Only replies with the same salt share cached prompts.</summary>
    public string? CacheSalt { get; init; }

    /// <summary>A Jinja chat template, in place of the model's.</summary>
    public string? Template { get; init; }

    /// <summary>Variables for the template, such as <c>enable_thinking</c>.</summary>
    public JsonObject? TemplateVariables { get; init; }

    /// <summary>Continues the history's text as it is, with no template.</summary>
    public bool? Raw { get; init; }

    internal static string ToJson(ChatOptions? options)
    {
        options ??= new();
        (string Key, JsonNode? Value)[] entries =
        [
            ("system", options.System),
            ("max_new_tokens", options.MaxNewTokens),
            ("max_context_tokens", options.MaxContextTokens),
            ("drop_turns", options.DropTurns),
            ("stop", options.Stop is null ? null : new JsonArray([.. options.Stop.Select(stop => (JsonNode)stop)])),
            ("temperature", options.Temperature),
            ("top_k", options.TopK),
            ("top_p", options.TopP),
            ("seed", options.Seed),
            ("repetition_penalty", options.RepetitionPenalty),
            ("frequency_penalty", options.FrequencyPenalty),
            ("presence_penalty", options.PresencePenalty),
            ("logit_bias", options.LogitBias is null ? null : new JsonObject(options.LogitBias.Select(ToEntry))),
            ("logprobs", options.Logprobs),
            ("json_schema", options.JsonSchema),
            ("regex", options.Regex),
            ("lark_grammar", options.LarkGrammar),
            ("tools", options.Tools is null ? null : new JsonArray([.. options.Tools.Select(tool => tool.ToJson())])),
            ("tool_choice", options.ToolChoice?.ToJson()),
            ("parallel_tool_calls", options.ParallelToolCalls),
            ("cache_salt", options.CacheSalt),
            ("template", options.Template),
            ("template_variables", options.TemplateVariables?.DeepClone()),
            ("raw", options.Raw),
        ];
        // To the library, null means the default, and not the chat's own value.
        var set = entries.Where(entry => entry.Value is not null);
        return new JsonObject(set.Select(entry => KeyValuePair.Create(entry.Key, entry.Value))).ToJsonString();
    }

    private static KeyValuePair<string, JsonNode?> ToEntry(KeyValuePair<int, double> bias) =>
        new(bias.Key.ToString(CultureInfo.InvariantCulture), bias.Value);
}

/// <summary>Whether a reply must call a <see cref="Tool"/>. Calls that it must make fit their schemas.</summary>
public sealed record ToolChoice
{
    private readonly string _text;
    private readonly bool _isName;

    private ToolChoice(string text, bool isName = false) => (_text, _isName) = (text, isName);

    /// <summary>The model decides.</summary>
    public static ToolChoice Auto { get; } = new("auto");

    /// <summary>It calls none.</summary>
    public static ToolChoice None { get; } = new("none");

    /// <summary>The reply is all calls.</summary>
    public static ToolChoice Required { get; } = new("required");

    /// <summary>The reply is one call of that tool.</summary>
    public static ToolChoice Named(string name) => new(name, isName: true);

    internal JsonNode ToJson() => _isName ? new JsonObject { ["name"] = _text } : (JsonNode)_text;
}

/// <summary>A function that the model may ask the program to call.</summary>
/// <param name="Name">The name that a <see cref="ToolCall"/> will have.</param>
/// <param name="Description">Tells the model what the function is for.</param>
/// <param name="Parameters">The JSON Schema of an object that holds the arguments.</param>
public sealed record Tool(string Name, string Description, [StringSyntax(StringSyntaxAttribute.Json)] string Parameters)
{
    internal JsonNode ToJson()
    {
        try
        {
            var function = new JsonObject
            {
                ["name"] = Name,
                ["description"] = Description,
                ["parameters"] = JsonNode.Parse(Parameters),
            };
            return new JsonObject { ["type"] = "function", ["function"] = function };
        }
        catch (JsonException error)
        {
            throw new ArgumentException($"The parameters of the tool \"{Name}\" are not JSON: {error.Message}", error);
        }
    }
}

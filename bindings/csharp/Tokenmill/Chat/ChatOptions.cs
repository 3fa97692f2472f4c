using System.Diagnostics.CodeAnalysis;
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

    /// <summary>What the model may call.</summary>
    public IReadOnlyList<Tool>? Tools { get; init; }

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
            ("temperature", options.Temperature),
            ("top_k", options.TopK),
            ("top_p", options.TopP),
            ("seed", options.Seed),
            ("repetition_penalty", options.RepetitionPenalty),
            ("tools", options.Tools is null ? null : new JsonArray([.. options.Tools.Select(tool => tool.ToJson())])),
            ("template", options.Template),
            ("template_variables", options.TemplateVariables?.DeepClone()),
            ("raw", options.Raw),
        ];
        // To the library, null means the default, and not the chat's own value.
        var set = entries.Where(entry => entry.Value is not null);
        return new JsonObject(set.Select(entry => KeyValuePair.Create(entry.Key, entry.Value))).ToJsonString();
    }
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

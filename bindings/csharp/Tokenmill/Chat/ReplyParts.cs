using System.Text.Json.Nodes;

namespace Tokenmill;

/// <summary>What a piece of a reply is. Later versions may add kinds.</summary>
public enum PieceKind
{
    /// <summary>Part of the answer.</summary>
    Text,
    /// <summary>Part of the model's thinking.</summary>
    Reasoning,
    /// <summary>The arguments of a whole call, which is now the last of <see cref="ChatReply.ToolCalls"/>.</summary>
    ToolCall,
}

/// <summary>A piece of a reply.</summary>
/// <param name="Kind">What the piece is.</param>
/// <param name="Text">Whole characters, and never empty.</param>
public readonly record struct ReplyPiece(PieceKind Kind, string Text);

/// <summary>The model's request to call a <see cref="Tool"/>.</summary>
/// <param name="Id">Ties the call to its result.</param>
/// <param name="Name">The tool's name.</param>
/// <param name="Arguments">A JSON object, as the model wrote it. It may not fit the tool's schema.</param>
public sealed record ToolCall(string Id, string Name, string Arguments);

/// <summary>A token, and how likely the model held it to be.</summary>
/// <param name="Id">Its id.</param>
/// <param name="Token">Its text, with U+FFFD for part of a character.</param>
/// <param name="Logprob">The natural logarithm of its probability.</param>
/// <param name="TopLogprobs">The likeliest tokens at its place.</param>
public sealed record TokenLogprob(int Id, string Token, double Logprob, IReadOnlyList<TokenLogprob> TopLogprobs)
{
    internal static TokenLogprob[] ListFrom(JsonNode? tokens) =>
    [
        .. (tokens?.AsArray() ?? []).Select(token => new TokenLogprob(
            (int)token!["id"]!, (string)token["token"]!, (double)token["logprob"]!, ListFrom(token["top_logprobs"]))),
    ];
}

/// <summary>Why a reply stopped. Later versions may add reasons.</summary>
public enum StopReason
{
    /// <summary>It is under way, or it failed.</summary>
    None,
    /// <summary>The model ended it.</summary>
    End,
    /// <summary>The model ended it after calling tools, and awaits their results.</summary>
    ToolCalls,
    /// <summary>It reached <see cref="ChatOptions.MaxNewTokens"/>.</summary>
    MaxNewTokens,
    /// <summary>The context filled, with no older turn left to drop.</summary>
    ContextFull,
    /// <summary>It was cancelled, left unfinished, or ended by a change to the chat.</summary>
    Cancelled,
    /// <summary>It came to one of <see cref="ChatOptions.Stop"/>.</summary>
    StopString,
}

/// <summary>What a reply took.</summary>
public sealed record ChatUsage
{
    /// <summary>The whole prompt: system prompt, tools, history and message.</summary>
    public int PromptTokens { get; init; }

    /// <summary>Those of the prompt's tokens that the model did not have to run again.</summary>
    public int CachedTokens { get; init; }

    /// <summary>The reply, with its reasoning and calls, but not the token that ends it.</summary>
    public int GeneratedTokens { get; init; }

    /// <summary>Those of the generated tokens that are reasoning.</summary>
    public int ReasoningTokens { get; init; }

    /// <summary>How many messages left the history to make room.</summary>
    public int DroppedMessages { get; init; }

    /// <summary>The time spent running the prompt.</summary>
    public TimeSpan PromptTime { get; init; }

    /// <summary>The time spent generating after that.</summary>
    public TimeSpan GenerationTime { get; init; }
}

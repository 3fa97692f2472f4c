using System.Runtime.CompilerServices;
using System.Text;
using System.Text.Json.Nodes;

namespace Tokenmill;

/// <summary>A reply, which the model writes as it is read. Enumerating it gives the pieces of its text.</summary>
/// <remarks>
/// The model runs on a background thread. A reply is read once, and leaving the loop early ends it. A
/// cancelled token ends it too, with <see cref="OperationCanceledException"/>.
/// </remarks>
public sealed class ChatReply : IAsyncEnumerable<string>
{
    private readonly Chat _chat;
    private readonly CancellationToken _cancellationToken;
    private readonly StringBuilder _text = new();
    private readonly StringBuilder _reasoning = new();
    private readonly List<ToolCall> _toolCalls = [];
    private readonly List<TokenLogprob> _logprobs = [];
    private bool _ended;

    internal ChatReply(Chat chat, CancellationToken cancellationToken)
    {
        _chat = chat;
        _cancellationToken = cancellationToken;
    }

    /// <summary>The text read so far, without reasoning and tool calls.</summary>
    public string Text => _text.ToString();

    /// <summary>The reasoning read so far, from a model that thinks before it answers.</summary>
    public string Reasoning => _reasoning.ToString();

    /// <summary>The calls read so far. Each awaits <see cref="Chat.AddToolResult"/>.</summary>
    public IReadOnlyList<ToolCall> ToolCalls => _toolCalls;

    /// <summary>The tokens read so far, if <see cref="ChatOptions.Logprobs"/> is set.</summary>
    public IReadOnlyList<TokenLogprob> Logprobs => _logprobs;

    /// <summary>Why the reply stopped.</summary>
    public StopReason StopReason { get; private set; }

    /// <summary>What the reply took. It is all zeros until the reply stops.</summary>
    public ChatUsage Usage { get; private set; } = new();

    /// <summary>Reads the text, in pieces of whole characters.</summary>
    public async IAsyncEnumerator<string> GetAsyncEnumerator(CancellationToken cancellationToken = default)
    {
        await foreach (ReplyPiece piece in ReadPiecesAsync(cancellationToken).ConfigureAwait(false))
        {
            if (piece.Kind == PieceKind.Text)
            {
                yield return piece.Text;
            }
        }
    }

    /// <summary>Reads the whole reply, and gives its <see cref="Text"/>.</summary>
    public async Task<string> ReadToEndAsync(CancellationToken cancellationToken = default)
    {
        await foreach (ReplyPiece _ in ReadPiecesAsync(cancellationToken).ConfigureAwait(false))
        {
        }
        return Text;
    }

    /// <summary>Reads reasoning and tool calls as well as text, in the order written.</summary>
    public async IAsyncEnumerable<ReplyPiece> ReadPiecesAsync(
        [EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        using var any = CancellationTokenSource.CreateLinkedTokenSource(
            _cancellationToken, cancellationToken, _chat.Disposal);
        try
        {
            while (true)
            {
                ReplyPiece? piece;
                await _chat.Thread;
                try
                {
                    piece = Next(any.Token);
                }
                finally
                {
                    // To the thread pool: on the chat's thread, a caller that blocked would stop the chat.
                    await Task.CompletedTask.ConfigureAwait(ConfigureAwaitOptions.ForceYielding);
                }
                if (piece is null)
                {
                    break;
                }
                yield return piece.Value;
            }
        }
        finally
        {
            Abandon();
        }
        if (StopReason == StopReason.Cancelled)
        {
            _cancellationToken.ThrowIfCancellationRequested();
            cancellationToken.ThrowIfCancellationRequested();
        }
    }

    /// <summary>Ends the reply where it is, unless it has ended.</summary>
    internal void Abandon()
    {
        // Once it has, a newer reply may be holding the gate.
        if (Volatile.Read(ref _ended))
        {
            return;
        }
        lock (_chat.Gate)
        {
            if (!_ended && !_chat.IsDisposed)
            {
                TokenmillChatCancel(_chat.Handle);
                End(StopReason.Cancelled);
            }
        }
    }

    private unsafe ReplyPiece? Next(CancellationToken cancellationToken)
    {
        lock (_chat.Gate)
        {
            if (_ended)
            {
                return null;
            }
            NativeHandle chat = _chat.Handle;
            using var lease = chat.Hold();
            // Registered only while the gate is held, so that it can never reach a later reply.
            using var registration = cancellationToken.UnsafeRegister(
                static handle => TokenmillChatCancel((NativeHandle)handle!), chat);
            IntPtr result = TokenmillChatNext(chat, out IntPtr lent);
            _ended = result != IntPtr.Zero;
            Check(result);
            if (lent == IntPtr.Zero)
            {
                End(TokenmillChatGetStopReason(chat));
                return null;
            }

            var piece = new ReplyPiece(TokenmillPieceGetKind(lent), NativeText.Copy(TokenmillPieceGetText(lent)));
            if (NativeText.Copy(TokenmillPieceGetLogprobs(lent)) is { Length: > 0 } tokens)
            {
                _logprobs.AddRange(TokenLogprob.ListFrom(JsonNode.Parse(tokens)));
            }
            switch (piece.Kind)
            {
                case PieceKind.Text:
                    _text.Append(piece.Text);
                    break;
                case PieceKind.Reasoning:
                    _reasoning.Append(piece.Text);
                    break;
                case PieceKind.ToolCall:
                    string id = NativeText.Copy(TokenmillPieceGetToolCallId(lent));
                    _toolCalls.Add(new ToolCall(id, NativeText.Copy(TokenmillPieceGetToolName(lent)), piece.Text));
                    break;
            }
            return piece;
        }
    }

    // The library keeps the figures of its latest reply alone, so they are copied.
    private void End(StopReason reason)
    {
        double Figure(string name) => Checked(TokenmillChatGetUsage(_chat.Handle, name, out double value), value);

        Usage = new ChatUsage
        {
            PromptTokens = (int)Figure("prompt_tokens"),
            CachedTokens = (int)Figure("cached_tokens"),
            GeneratedTokens = (int)Figure("generated_tokens"),
            ReasoningTokens = (int)Figure("reasoning_tokens"),
            DroppedMessages = (int)Figure("dropped_messages"),
            PromptTime = TimeSpan.FromSeconds(Figure("prompt_seconds")),
            GenerationTime = TimeSpan.FromSeconds(Figure("generation_seconds")),
        };
        StopReason = reason;
        Volatile.Write(ref _ended, true);
    }
}

using Microsoft.ML.OnnxRuntimeGenAI;

namespace Tokenmill;

/// <summary>A conversation with a model: its history, and the model's cache of it.</summary>
/// <remarks>
/// A chat has one reply at a time. Sending, or setting the history or an adapter, from any thread,
/// first ends the reply under way, which stays in the history as far as it was read.
/// </remarks>
/// <example><code>
/// using var chat = new Chat("HuggingFaceTB/SmolLM2-360M-Instruct");
/// await foreach (string text in chat.SendAsync("Why is the sky blue?"))
///     Console.Write(text);
/// </code></example>
public sealed class Chat : NativeObject
{
    private readonly CancellationTokenSource _disposal = new();
    private ChatReply? _latest;

    /// <summary>Loads a model, and starts a conversation with it.</summary>
    /// <param name="model">A GenAI folder, a Hugging Face checkpoint, or a name in the hub cache.</param>
    /// <param name="options">The options of every reply.</param>
    public Chat(string model, ChatOptions? options = null)
        : base(Open(model, ChatOptions.ToJson(options)))
    {
    }

    /// <summary>Starts a conversation with a model, which any number of chats may share.</summary>
    /// <param name="model">It may be disposed before the chat.</param>
    /// <param name="options">The options of every reply.</param>
    public Chat(Model model, ChatOptions? options = null)
        : base(Create(model, ChatOptions.ToJson(options)))
    {
    }

    private Chat(NativeHandle handle)
        : base(handle)
    {
    }

    /// <summary>Held for each native call but a cancellation, since replies run on <see cref="Thread"/>.</summary>
    internal object Gate { get; } = new();

    internal ModelThread Thread { get; } = new();

    internal CancellationToken Disposal => _disposal.Token;

    /// <summary>Goes on from a file that <see cref="Save"/> wrote, without running its text again.</summary>
    /// <param name="model">The model that it was saved with.</param>
    /// <param name="path">The file.</param>
    /// <param name="options">Those that are set replace the saved ones.</param>
    /// <param name="adapters">The adapters that the chat used, under the same names.</param>
    public static Chat Resume(Model model, string path, ChatOptions? options = null, Adapters? adapters = null)
    {
        using var loaded = NativeHandle.Borrow(adapters);
        IntPtr result = TokenmillResumeChat(
            HandleOf(model), ChatOptions.ToJson(options), loaded, NativeText.Whole(path, nameof(path)), out IntPtr made);
        return new Chat(NativeHandle.Own(result, made, TokenmillDestroyChat));
    }

    /// <summary>Replaces the file, whole or not at all. A reply under way counts as far as it is read.</summary>
    public void Save(string path)
    {
        lock (Gate)
        {
            Check(TokenmillChatSave(Handle, NativeText.Whole(path, nameof(path))));
        }
    }

    /// <summary>Adds the user's message. The model runs as the reply is read.</summary>
    /// <param name="message">The user's text.</param>
    /// <param name="options">Those that are set replace the chat's, for this reply alone.</param>
    /// <param name="cancellationToken">Stops the reply, even in the middle of a long prompt.</param>
    public ChatReply SendAsync(
        string message, ChatOptions? options = null, CancellationToken cancellationToken = default) =>
        Begin(NativeText.Whole(message, nameof(message)), null, options, cancellationToken);

    /// <inheritdoc cref="SendAsync(string, ChatOptions?, CancellationToken)"/>
    public ChatReply SendAsync(string message, CancellationToken cancellationToken) =>
        SendAsync(message, null, cancellationToken);

    /// <summary>Adds the user's message, with images before its text. Each is encoded once, as the reply is read.</summary>
    /// <param name="images">They may be disposed as soon as this returns.</param>
    /// <param name="message">The user's text, which may be empty.</param>
    /// <param name="options">Those that are set replace the chat's, for this reply alone.</param>
    /// <param name="cancellationToken">Stops the reply, even in the middle of an image.</param>
    public ChatReply SendAsync(
        Images images, string message, ChatOptions? options = null, CancellationToken cancellationToken = default) =>
        Begin(NativeText.Whole(message, nameof(message)), HandleOf(images), options, cancellationToken);

    /// <summary>Replies to the history as it stands, such as after <see cref="AddToolResult"/>.</summary>
    /// <param name="options">Those that are set replace the chat's, for this reply alone.</param>
    /// <param name="cancellationToken">Stops the reply, even in the middle of a long prompt.</param>
    public ChatReply ContinueAsync(ChatOptions? options = null, CancellationToken cancellationToken = default) =>
        Begin(null, null, options, cancellationToken);

    /// <summary>Answers a call in the latest reply. Answer each, then call <see cref="ContinueAsync"/>.</summary>
    public void AddToolResult(ToolCall call, string result)
    {
        ArgumentNullException.ThrowIfNull(call);
        lock (Gate)
        {
            Check(TokenmillChatAddToolResult(Handle, call.Id, NativeText.Whole(result, nameof(result))));
        }
    }

    /// <summary>Gets the messages so far, as a JSON array in the form that chat templates take.</summary>
    public string GetHistory()
    {
        lock (Gate)
        {
            return Checked(TokenmillChatGetHistory(Handle, out string json), json);
        }
    }

    /// <summary>Replaces the messages with a JSON array, such as <see cref="GetHistory"/> gives.</summary>
    public void SetHistory(string json) => Change(() => Check(TokenmillChatSetHistory(Handle, json)));

    /// <summary>Replaces the messages, in which each part <c>{"type": "image"}</c> takes the next image.</summary>
    /// <remarks>A part with an id, as <see cref="GetHistory"/> gives it, is that one of them or of the present history's.</remarks>
    public void SetHistory(string json, Images images) =>
        Change(() => Check(TokenmillChatSetHistoryWithImages(Handle, json, HandleOf(images))));

    /// <summary>Forgets the messages, and keeps the options.</summary>
    public void ClearHistory() => SetHistory("[]");

    /// <summary>Applies a loaded adapter to the replies that follow.</summary>
    public void SetActiveAdapter(Adapters adapters, string adapterName)
    {
        ArgumentNullException.ThrowIfNull(adapters);
        Change(() => Check(TokenmillChatSetActiveAdapter(Handle, adapters, adapterName)));
    }

    /// <inheritdoc/>
    protected override void Dispose(bool disposing)
    {
        base.Dispose(disposing);
        _disposal.Cancel();
    }

    private static NativeHandle Open(string path, string options)
    {
        using var model = new Model(path);
        return Create(model, options);
    }

    private static NativeHandle Create(Model model, string options) =>
        NativeHandle.Own(TokenmillCreateChat(HandleOf(model), options, out IntPtr made), made, TokenmillDestroyChat);

    private ChatReply Begin(
        string? message, NativeHandle? images, ChatOptions? options, CancellationToken cancellationToken)
    {
        string json = ChatOptions.ToJson(options);
        var reply = new ChatReply(this, cancellationToken);
        Change(() =>
        {
            Check(images is null
                ? TokenmillChatSend(Handle, message, json)
                : TokenmillChatSendWithImages(Handle, message ?? "", images, json));
            _latest = reply;
        });
        return reply;
    }

    private void Change(Action change)
    {
        // A reply may hold the gate for the length of a prompt.
        TokenmillChatCancel(Handle);
        lock (Gate)
        {
            _latest?.Abandon();
            change();
        }
    }
}

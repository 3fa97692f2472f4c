namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Turns text into a model's tokens and back. Threads may share it.</summary>
public class Tokenizer : NativeObject
{
    private int[]? _eosTokenIds;

    /// <summary>Loads a model's tokenizer.</summary>
    public Tokenizer(Model model)
        : this(OgaCreateTokenizer(HandleOf(model), out IntPtr made), made)
    {
    }

    /// <summary>Loads a model's tokenizer, without its weights.</summary>
    public Tokenizer(Config config)
        : this(OgaCreateTokenizerFromConfig(HandleOf(config), out IntPtr made), made)
    {
    }

    /// <summary>Loads a model's tokenizer, without its weights.</summary>
    /// <param name="modelPath">A GenAI folder, a Hugging Face checkpoint, or a name in the hub cache.</param>
    public Tokenizer(string modelPath)
        : this(OgaCreateTokenizerFromPath(modelPath, out IntPtr made), made)
    {
    }

    private Tokenizer(IntPtr result, IntPtr made)
        : base(NativeHandle.Own(result, made, OgaDestroyTokenizer))
    {
    }

    /// <summary>Encodes a text as one row. A NUL ends the text.</summary>
    public Sequences Encode(string str) => EncodeBatch([str]);

    /// <summary>Encodes each text as a row, with no padding.</summary>
    public Sequences EncodeBatch(string[] strings)
    {
        ArgumentNullException.ThrowIfNull(strings);
        NativeHandle tokenizer = Handle;
        using NativeHandle rows = Sequences.NewNative();
        foreach (string text in strings)
        {
            Check(OgaTokenizerEncode(tokenizer, text, rows));
        }
        return new Sequences(rows);
    }

    /// <summary>Decodes tokens. To decode them one by one, use <see cref="CreateStream"/>.</summary>
    public string Decode(ReadOnlySpan<int> sequence) =>
        Checked(OgaTokenizerDecode(Handle, sequence, (nuint)sequence.Length, out string text), text);

    /// <summary>Decodes each row.</summary>
    public string[] DecodeBatch(Sequences sequences)
    {
        ArgumentNullException.ThrowIfNull(sequences);
        ThrowIfDisposed();
        string[] texts = new string[sequences.NumSequences];
        for (ulong row = 0; row < sequences.NumSequences; row++)
        {
            texts[row] = Decode(sequences[row]);
        }
        return texts;
    }

    /// <summary>Makes a decoder for tokens that arrive one by one.</summary>
    public TokenizerStream CreateStream() =>
        new(NativeHandle.Own(OgaCreateTokenizerStream(Handle, out IntPtr made), made, OgaDestroyTokenizerStream));

    /// <summary>Writes a conversation out as a prompt.</summary>
    /// <param name="template_str">A Jinja template. Null or empty means the model's.</param>
    /// <param name="messages">A JSON array of objects, each with a <c>role</c> and a <c>content</c>.</param>
    /// <param name="tools">A JSON array. Null or empty means none.</param>
    /// <param name="add_generation_prompt">Whether to end with the start of the assistant's turn.</param>
    public string ApplyChatTemplate(string? template_str, string messages, string? tools, bool add_generation_prompt) =>
        Checked(
            OgaTokenizerApplyChatTemplate(
                Handle, template_str, messages, tools, add_generation_prompt, out string prompt),
            prompt);

    /// <inheritdoc cref="ApplyChatTemplate(string?, string, string?, bool)" path="/summary"/>
    public string ApplyChatTemplate(
        string? template, string messages, string? tools, bool addGenerationPrompt, DocumentedNames _ = default) =>
        ApplyChatTemplate(template_str: template, messages, tools, addGenerationPrompt);

    /// <summary>
    /// Sets <c>add_special_tokens</c> (at first "false"), <c>skip_special_tokens</c> ("true") or
    /// <c>chat_template_kwargs</c> (a JSON object). Changes reach existing streams.
    /// </summary>
    public void UpdateOptions(Dictionary<string, string> options)
    {
        ArgumentNullException.ThrowIfNull(options);
        Check(OgaUpdateTokenizerOptions(Handle, [.. options.Keys], [.. options.Values], (nuint)options.Count));
    }

    /// <summary>Looks a token up as the vocabulary spells it, and gives -1 if it is not there.</summary>
    public int ToTokenId(string token) => Checked(OgaTokenizerToTokenId(Handle, token, out int id), id);

    /// <summary>Gets the tokens that end a sequence.</summary>
    public unsafe ReadOnlySpan<int> GetEosTokenIds()
    {
        using var lease = Handle.Hold();
        Check(OgaTokenizerGetEosTokenIds(Handle, out int* ids, out nuint count));
        return _eosTokenIds ??= new ReadOnlySpan<int>(ids, (int)count).ToArray();
    }

    /// <summary>Gets the token that begins a sequence.</summary>
    public int GetBosTokenId() => Checked(OgaTokenizerGetBosTokenId(Handle, out int id), id);

    /// <summary>Gets the token that pads the rows of a batch.</summary>
    public int GetPadTokenId() => Checked(OgaTokenizerGetPadTokenId(Handle, out int id), id);

    /// <summary>Gets the token that begins a tool call. It fails if the model has none.</summary>
    public int GetBotTokenId() => Checked(OgaTokenizerGetBotTokenId(Handle, out int id), id);

    /// <summary>Gets the token that ends a tool call. It fails if the model has none.</summary>
    public int GetEotTokenId() => Checked(OgaTokenizerGetEotTokenId(Handle, out int id), id);

    /// <summary>Gets the token that begins reasoning. It fails if the model has none.</summary>
    public int GetBorTokenId() => Checked(OgaTokenizerGetBorTokenId(Handle, out int id), id);

    /// <summary>Gets the token that ends reasoning. It fails if the model has none.</summary>
    public int GetEorTokenId() => Checked(OgaTokenizerGetEorTokenId(Handle, out int id), id);
}

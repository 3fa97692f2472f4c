namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Rows of tokens that the model extends, a token at a time. It is for one thread at a time.</summary>
public class Generator : NativeObject
{
    // Enough that a loop which reads its sequence at each token seldom needs a longer copy.
    private const int LeastSequenceCapacity = 4096;

    // Callers get spans of these copies. A span of native memory would not keep the generator alive,
    // and so could be freed by a collection while it is read.
    private readonly Dictionary<ulong, int[]> _sequences = [];
    private int[] _nextTokens = [];

    /// <summary>Makes a generator. It starts empty, unless the parameters hold a prompt.</summary>
    public Generator(Model model, GeneratorParams generatorParams)
        : base(NativeHandle.Own(
            OgaCreateGenerator(HandleOf(model), HandleOf(generatorParams), out IntPtr made),
            made,
            OgaDestroyGenerator)) =>
        Handle.KeepAllOf(generatorParams.Handle);

    private Generator(NativeHandle handle, GeneratorParams generatorParams)
        : base(handle) =>
        Handle.KeepAllOf(generatorParams.Handle);

    /// <summary>Goes on from a file that <see cref="Save"/> wrote, without running its tokens again.</summary>
    /// <param name="model">The model that it was saved with.</param>
    /// <param name="generatorParams">The file does not hold them.</param>
    /// <param name="path">The file.</param>
    /// <param name="adapters">The adapters that the generator used, under the same names.</param>
    public static Generator Resume(Model model, GeneratorParams generatorParams, string path, Adapters? adapters = null)
    {
        using var loaded = NativeHandle.Borrow(adapters);
        IntPtr result = TokenmillResumeGenerator(
            HandleOf(model), HandleOf(generatorParams), loaded, NativeText.Whole(path, nameof(path)), out IntPtr made);
        return new Generator(NativeHandle.Own(result, made, OgaDestroyGenerator), generatorParams);
    }

    /// <summary>Replaces the file, whole or not at all.</summary>
    public void Save(string path) => Check(TokenmillGeneratorSave(Handle, NativeText.Whole(path, nameof(path))));

    /// <summary>Whether every row has ended, or <c>max_length</c> is reached.</summary>
    public bool IsDone() => OgaGenerator_IsDone(Handle);

    /// <summary>Gets the length of a row, prompt included.</summary>
    public ulong TokenCount() => OgaGenerator_TokenCount(Handle);

    /// <summary>Cuts the tokens into <c>batch_size</c> equal rows, appends them and runs the model.</summary>
    public void AppendTokens(ReadOnlySpan<int> inputIDs) =>
        Check(OgaGenerator_AppendTokens(Handle, inputIDs, (nuint)inputIDs.Length));

    /// <summary>Appends <c>batch_size</c> rows, padded on the right, and runs the model.</summary>
    public void AppendTokenSequences(Sequences sequences)
    {
        using NativeHandle rows = Sequences.ToNative(sequences);
        Check(OgaGenerator_AppendTokenSequences(Handle, rows));
    }

    /// <summary>Runs the model now, if the next token needs it. Only GenAI 0.5 required this call.</summary>
    public void ComputeLogits() => Check(OgaGenerator_ComputeLogits(Handle));

    /// <summary>Picks a token for each row. The one that ends the last row is reported, but not stored.</summary>
    public void GenerateNextToken() => Check(OgaGenerator_GenerateNextToken(Handle));

    /// <summary>Gets the latest token of each row.</summary>
    /// <returns>A span that the next call of this method overwrites.</returns>
    public unsafe ReadOnlySpan<int> GetNextTokens()
    {
        using var lease = Handle.Hold();
        Check(OgaGenerator_GetNextTokens(Handle, out int* tokens, out nuint count));
        Array.Resize(ref _nextTokens, (int)count);
        new ReadOnlySpan<int>(tokens, (int)count).CopyTo(_nextTokens);
        return _nextTokens;
    }

    /// <summary>Gets a row, prompt included.</summary>
    /// <returns>A span that the next call for the same row may overwrite.</returns>
    /// <exception cref="ArgumentOutOfRangeException">There is no such row.</exception>
    public unsafe ReadOnlySpan<int> GetSequence(ulong index)
    {
        using var lease = Handle.Hold();
        int* tokens = OgaGenerator_GetSequenceData(Handle, (nuint)index);
        if (tokens is null)
        {
            throw new ArgumentOutOfRangeException(nameof(index), index, "The generator has no such sequence.");
        }
        int length = (int)OgaGenerator_GetSequenceCount(Handle, (nuint)index);
        if (!_sequences.TryGetValue(index, out int[]? copy) || copy.Length < length)
        {
            _sequences[index] = copy = new int[Math.Max(2 * length, LeastSequenceCapacity)];
        }
        new ReadOnlySpan<int>(tokens, length).CopyTo(copy);
        return copy.AsSpan(0, length);
    }

    /// <summary>Cuts the rows to a length, and keeps their cache. A batch can only go back to 0.</summary>
    public void RewindTo(ulong newLength) => Check(OgaGenerator_RewindTo(Handle, (nuint)newLength));

    /// <summary>Gets a copy of the raw scores for the coming token, as float32 [rows, 1, vocabulary].</summary>
    public Tensor GetLogits() => Tensor.Take(OgaGenerator_GetLogits(Handle, out IntPtr made), made);

    /// <summary>Replaces the scores for the coming token.</summary>
    public void SetLogits(Tensor logits) => Check(OgaGenerator_SetLogits(Handle, HandleOf(logits)));

    /// <summary>Gets a copy of an input of the model's latest run, such as <c>input_ids</c>.</summary>
    public Tensor GetInput(string inputName) =>
        Tensor.Take(OgaGenerator_GetInput(Handle, inputName, out IntPtr made), made);

    /// <summary>Gets a copy of an output of the model's latest run, such as <c>logits</c>.</summary>
    /// <remarks>This may run those positions again. <see cref="GetLogits"/> does not.</remarks>
    public Tensor GetOutput(string outputName) =>
        Tensor.Take(OgaGenerator_GetOutput(Handle, outputName, out IntPtr made), made);

    /// <summary>Feeds an extra input of the graph in every later run. A name that it lacks is ignored.</summary>
    /// <remarks>The elements are shared, so later writes are seen. The tensor itself may be disposed.</remarks>
    public void SetModelInput(string name, Tensor value)
    {
        NativeHandle tensor = HandleOf(value);
        Check(OgaGenerator_SetModelInput(Handle, name, tensor));
        Handle.Keep(name, tensor);
    }

    /// <summary>Adds a processor's prompt, with its images and audio, and runs the model.</summary>
    public void SetInputs(NamedTensors namedTensors)
    {
        NativeHandle tensors = HandleOf(namedTensors);
        Check(OgaGenerator_SetInputs(Handle, tensors));
        Handle.KeepAllOf(tensors);
    }

    /// <summary>Applies a loaded adapter, from the model's next run on.</summary>
    public void SetActiveAdapter(Adapters adapters, string adapterName)
    {
        ArgumentNullException.ThrowIfNull(adapters);
        Check(OgaSetActiveAdapter(Handle, adapters, adapterName));
    }

    /// <summary>Gets a copy of the figures of speculation, which are all 0 without it.</summary>
    public SpeculativeStats GetSpeculativeStats() =>
        new(Checked(OgaGenerator_GetSpeculativeStats(Handle, out IntPtr made), made));

    /// <summary>
    /// Sets an option such as <c>terminate_session</c>, which any thread may set: "1" makes the running
    /// call and later ones throw, and "0" resumes.
    /// </summary>
    public void SetRuntimeOption(string key, string value) => Check(OgaGenerator_SetRuntimeOption(Handle, key, value));
}

namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>How a <see cref="Generator"/> picks its tokens.</summary>
/// <remarks>A generator keeps reading them, so a later change of <c>temperature</c> reaches it.</remarks>
public class GeneratorParams : NativeObject
{
    /// <summary>Starts from the <c>search</c> section of the model's configuration.</summary>
    public GeneratorParams(Model model)
        : base(NativeHandle.Own(
            OgaCreateGeneratorParams(HandleOf(model), out IntPtr made), made, OgaDestroyGeneratorParams))
    {
    }

    /// <summary>Sets a number, such as <c>max_length</c>. Its range is checked when a generator is made.</summary>
    public void SetSearchOption(string searchOption, double value) =>
        Check(OgaGeneratorParamsSetSearchNumber(Handle, searchOption, value));

    /// <summary>Sets a switch, such as <c>do_sample</c>.</summary>
    public void SetSearchOption(string searchOption, bool value) =>
        Check(OgaGeneratorParamsSetSearchBool(Handle, searchOption, value));

    /// <summary>Gets a number, such as <c>max_length</c>.</summary>
    public double GetSearchNumber(string searchOption) =>
        Checked(OgaGeneratorParamsGetSearchNumber(Handle, searchOption, out double value), value);

    /// <summary>Gets a switch, such as <c>do_sample</c>.</summary>
    public bool GetSearchBool(string searchOption) =>
        Checked(OgaGeneratorParamsGetSearchBool(Handle, searchOption, out bool value), value);

    /// <summary>Makes the generated text match a <c>json_schema</c>, a <c>regex</c> or a <c>lark_grammar</c>.</summary>
    public void SetGuidance(string type, string data, bool enableFFTokens = false) =>
        Check(OgaGeneratorParamsSetGuidance(Handle, type, data, enableFFTokens));

    /// <summary>Sets a number for speculation, such as <c>ngram_size</c>, for the generators made from now on.</summary>
    public void SetSpeculativeNumber(string name, double value) =>
        Check(OgaGeneratorParamsSetSpeculativeNumber(Handle, name, value));

    /// <summary>Sets a switch for speculation, such as <c>cooldown</c>.</summary>
    public void SetSpeculativeBool(string name, bool value) =>
        Check(OgaGeneratorParamsSetSpeculativeBool(Handle, name, value));

    /// <summary>Gets a number for speculation.</summary>
    public double GetSpeculativeNumber(string name) =>
        Checked(OgaGeneratorParamsGetSpeculativeNumber(Handle, name, out double value), value);

    /// <summary>Gets a switch for speculation.</summary>
    public bool GetSpeculativeBool(string name) =>
        Checked(OgaGeneratorParamsGetSpeculativeBool(Handle, name, out bool value), value);

    /// <summary>Copies in a prompt of equal rows, as in GenAI 0.5. It sets the batch size.</summary>
    public void SetInputIDs(ReadOnlySpan<int> inputIDs, ulong sequenceLength, ulong batchSize) =>
        Check(OgaGeneratorParamsSetInputIDs(
            Handle, inputIDs, (nuint)inputIDs.Length, (nuint)sequenceLength, (nuint)batchSize));

    /// <summary>Copies in a prompt, as in GenAI 0.5, and pads its rows on the right. It sets the batch size.</summary>
    public void SetInputSequences(Sequences sequences)
    {
        using NativeHandle rows = Sequences.ToNative(sequences);
        Check(OgaGeneratorParamsSetInputSequences(Handle, rows));
    }

    /// <summary>Calls <see cref="Generator.SetModelInput"/> on each generator made from these parameters.</summary>
    public void SetModelInput(string name, Tensor value)
    {
        NativeHandle tensor = HandleOf(value);
        Check(OgaGeneratorParamsSetModelInput(Handle, name, tensor));
        Handle.Keep(name, tensor);
    }

    /// <summary>Takes <c>input_ids</c> as the prompt, and the other tensors as model inputs.</summary>
    public void SetInputs(NamedTensors namedTensors)
    {
        NativeHandle tensors = HandleOf(namedTensors);
        Check(OgaGeneratorParamsSetInputs(Handle, tensors));
        Handle.KeepAllOf(tensors);
    }

    /// <summary>On CUDA, the largest batch whose steps are captured in graphs. No effect on the CPU.</summary>
    public void TryGraphCaptureWithMaxBatchSize(int maxBatchSize) =>
        Check(OgaGeneratorParamsTryGraphCaptureWithMaxBatchSize(Handle, maxBatchSize));
}

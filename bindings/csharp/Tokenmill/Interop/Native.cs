using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntimeGenAI;

namespace Tokenmill.Interop;

/// <summary>The functions of ort_genai_c.h. A returned pointer is a result, for <see cref="Check"/>.</summary>
internal static unsafe partial class Native
{
    // Not GenAI's name, so that its library is never loaded by mistake.
    public const string Library = "tokenmill";

    static Native() => LoadFailure.Watch();

    /// <summary>Throws the error in a call's result, if it has one.</summary>
    public static void Check(IntPtr result)
    {
        if (result != IntPtr.Zero)
        {
            string message = NativeText.Copy(OgaResultGetError(result));
            OgaDestroyResult(result);
            throw new OnnxRuntimeGenAIException(message);
        }
    }

    /// <summary>The value that a call has given out, unless the call failed.</summary>
    public static T Checked<T>(IntPtr result, T value)
    {
        Check(result);
        return value;
    }

    // ---- Results and the process ----

    [LibraryImport(Library)]
    private static partial byte* OgaResultGetError(IntPtr result);
    [LibraryImport(Library)]
    private static partial void OgaDestroyResult(IntPtr result);
    [LibraryImport(Library)]
    public static partial void OgaDestroyString(byte* text);
    [LibraryImport(Library)]
    public static partial void OgaShutdown();
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaSetLogBool(string name, [MarshalAs(UnmanagedType.U1)] bool value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaSetLogString(string name, string? value);
    [LibraryImport(Library)]
    public static partial void OgaSetTelemetryEnabled([MarshalAs(UnmanagedType.U1)] bool enabled);
    [LibraryImport(Library)]
    public static partial IntPtr OgaSetCurrentGpuDeviceId(int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGetCurrentGpuDeviceId(out int id);

    // ---- Config and model ----

    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaCreateConfig(string path, out IntPtr config);
    [LibraryImport(Library)]
    public static partial void OgaDestroyConfig(IntPtr config);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigOverlay(NativeHandle config, string json);
    [LibraryImport(Library)]
    public static partial IntPtr OgaConfigClearProviders(NativeHandle config);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigAppendProvider(NativeHandle config, string provider);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigSetProviderOption(
        NativeHandle config, string provider, string key, string value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigSetDecoderProviderOptionsHardwareDeviceType(
        NativeHandle config, string provider, string type);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigClearDecoderProviderOptionsHardwareDeviceType(
        NativeHandle config, string provider);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigSetDecoderProviderOptionsHardwareDeviceId(
        NativeHandle config, string provider, uint id);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigClearDecoderProviderOptionsHardwareDeviceId(
        NativeHandle config, string provider);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigSetDecoderProviderOptionsHardwareVendorId(
        NativeHandle config, string provider, uint id);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigClearDecoderProviderOptionsHardwareVendorId(
        NativeHandle config, string provider);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigAddModelData(NativeHandle config, string filename, IntPtr data, nuint size);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaConfigRemoveModelData(NativeHandle config, string filename);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaCreateModel(string path, out IntPtr model);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateModelFromConfig(NativeHandle config, out IntPtr model);
    [LibraryImport(Library)]
    public static partial void OgaDestroyModel(IntPtr model);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaModelGetType(NativeHandle model, out string type);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaModelGetDeviceType(NativeHandle model, out string type);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerate(NativeHandle model, NativeHandle parameters, out IntPtr sequences);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateAdapters(NativeHandle model, out IntPtr adapters);
    [LibraryImport(Library)]
    public static partial void OgaDestroyAdapters(IntPtr adapters);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaLoadAdapter(Adapters adapters, string path, string name);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaUnloadAdapter(Adapters adapters, string name);

    // ---- Generator parameters ----

    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateGeneratorParams(NativeHandle model, out IntPtr parameters);
    [LibraryImport(Library)]
    public static partial void OgaDestroyGeneratorParams(IntPtr parameters);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsSetSearchNumber(NativeHandle parameters, string name, double value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsSetGuidance(
        NativeHandle parameters, string type, string data, [MarshalAs(UnmanagedType.U1)] bool fastForward);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsSetSearchBool(
        NativeHandle parameters, string name, [MarshalAs(UnmanagedType.U1)] bool value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsGetSearchNumber(
        NativeHandle parameters, string name, out double value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsGetSearchBool(
        NativeHandle parameters, string name, [MarshalAs(UnmanagedType.U1)] out bool value);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGeneratorParamsSetInputIDs(
        NativeHandle parameters, ReadOnlySpan<int> tokens, nuint count, nuint rowLength, nuint batchSize);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGeneratorParamsSetInputSequences(NativeHandle parameters, NativeHandle sequences);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsSetModelInput(
        NativeHandle parameters, string name, NativeHandle tensor);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGeneratorParamsSetInputs(NativeHandle parameters, NativeHandle tensors);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGeneratorParamsTryGraphCaptureWithMaxBatchSize(NativeHandle parameters, int size);

    // ---- Generator ----

    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateGenerator(NativeHandle model, NativeHandle parameters, out IntPtr generator);
    [LibraryImport(Library)]
    public static partial void OgaDestroyGenerator(IntPtr generator);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_AppendTokens(
        NativeHandle generator, ReadOnlySpan<int> tokens, nuint count);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_AppendTokenSequences(NativeHandle generator, NativeHandle sequences);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_ComputeLogits(NativeHandle generator);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_GenerateNextToken(NativeHandle generator);
    [LibraryImport(Library)]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool OgaGenerator_IsDone(NativeHandle generator);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_GetNextTokens(NativeHandle generator, out int* tokens, out nuint count);
    [LibraryImport(Library)]
    public static partial nuint OgaGenerator_TokenCount(NativeHandle generator);
    [LibraryImport(Library)]
    public static partial nuint OgaGenerator_GetSequenceCount(NativeHandle generator, nuint index);
    [LibraryImport(Library)]
    public static partial int* OgaGenerator_GetSequenceData(NativeHandle generator, nuint index);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_RewindTo(NativeHandle generator, nuint count);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_GetLogits(NativeHandle generator, out IntPtr tensor);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_SetLogits(NativeHandle generator, NativeHandle tensor);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGenerator_GetInput(NativeHandle generator, string name, out IntPtr tensor);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGenerator_GetOutput(NativeHandle generator, string name, out IntPtr tensor);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGenerator_SetModelInput(NativeHandle generator, string name, NativeHandle tensor);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_SetInputs(NativeHandle generator, NativeHandle tensors);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGenerator_SetRuntimeOption(NativeHandle generator, string key, string value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaSetActiveAdapter(NativeHandle generator, Adapters adapters, string name);

    // ---- Speculation ----

    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsSetSpeculativeNumber(
        NativeHandle parameters, string name, double value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsSetSpeculativeBool(
        NativeHandle parameters, string name, [MarshalAs(UnmanagedType.U1)] bool value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsGetSpeculativeNumber(
        NativeHandle parameters, string name, out double value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaGeneratorParamsGetSpeculativeBool(
        NativeHandle parameters, string name, [MarshalAs(UnmanagedType.U1)] out bool value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaSpeculativeStatsGetCount(
        SpeculativeStats stats, string name, out ulong value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaSpeculativeStatsGetNumber(
        SpeculativeStats stats, string name, out double value);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaSpeculativeStatsGetBool(
        SpeculativeStats stats, string name, [MarshalAs(UnmanagedType.U1)] out bool value);
    [LibraryImport(Library)]
    public static partial IntPtr OgaGenerator_GetSpeculativeStats(NativeHandle generator, out IntPtr stats);
    [LibraryImport(Library)]
    public static partial void OgaDestroySpeculativeStats(IntPtr stats);

    // ---- Tokenizer ----

    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateTokenizer(NativeHandle model, out IntPtr tokenizer);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateTokenizerFromConfig(NativeHandle config, out IntPtr tokenizer);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaCreateTokenizerFromPath(string path, out IntPtr tokenizer);
    [LibraryImport(Library)]
    public static partial void OgaDestroyTokenizer(IntPtr tokenizer);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaUpdateTokenizerOptions(
        NativeHandle tokenizer, string[] keys, string[] values, nuint count);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaTokenizerEncode(NativeHandle tokenizer, string text, NativeHandle sequences);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaTokenizerDecode(
        NativeHandle tokenizer, ReadOnlySpan<int> tokens, nuint count, out string text);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaTokenizerToTokenId(NativeHandle tokenizer, string token, out int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetEosTokenIds(NativeHandle tokenizer, out int* ids, out nuint count);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetBosTokenId(NativeHandle tokenizer, out int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetPadTokenId(NativeHandle tokenizer, out int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetBotTokenId(NativeHandle tokenizer, out int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetEotTokenId(NativeHandle tokenizer, out int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetBorTokenId(NativeHandle tokenizer, out int id);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerGetEorTokenId(NativeHandle tokenizer, out int id);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaTokenizerApplyChatTemplate(
        NativeHandle tokenizer, string? template, string messages, string? tools,
        [MarshalAs(UnmanagedType.U1)] bool addGenerationPrompt, out string prompt);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateTokenizerStream(NativeHandle tokenizer, out IntPtr stream);
    [LibraryImport(Library)]
    public static partial void OgaDestroyTokenizerStream(IntPtr stream);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTokenizerStreamDecode(NativeHandle stream, int token, out byte* text);

    // ---- Sequences and tensors ----

    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateSequences(out IntPtr sequences);
    [LibraryImport(Library)]
    public static partial void OgaDestroySequences(IntPtr sequences);
    [LibraryImport(Library)]
    public static partial nuint OgaSequencesCount(NativeHandle sequences);
    [LibraryImport(Library)]
    public static partial nuint OgaSequencesGetSequenceCount(NativeHandle sequences, nuint index);
    [LibraryImport(Library)]
    public static partial int* OgaSequencesGetSequenceData(NativeHandle sequences, nuint index);
    [LibraryImport(Library)]
    public static partial IntPtr OgaAppendTokenSequence(ReadOnlySpan<int> tokens, nuint count, NativeHandle sequences);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateTensorFromBuffer(
        IntPtr data, long[] shape, nuint rank, int type, out IntPtr tensor);
    [LibraryImport(Library)]
    public static partial void OgaDestroyTensor(IntPtr tensor);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTensorGetType(NativeHandle tensor, out int type);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTensorGetShapeRank(NativeHandle tensor, out nuint rank);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTensorGetShape(NativeHandle tensor, [Out] long[] shape, nuint rank);
    [LibraryImport(Library)]
    public static partial IntPtr OgaTensorGetData(NativeHandle tensor, out IntPtr data);
    [LibraryImport(Library)]
    public static partial IntPtr OgaCreateNamedTensors(out IntPtr tensors);
    [LibraryImport(Library)]
    public static partial void OgaDestroyNamedTensors(IntPtr tensors);
    [LibraryImport(Library, StringMarshallingCustomType = typeof(NativeText))]
    public static partial IntPtr OgaNamedTensorsSet(NativeHandle tensors, string name, NativeHandle tensor);
}

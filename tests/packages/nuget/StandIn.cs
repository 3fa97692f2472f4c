// Stands in for Microsoft's assembly: what Program.cs needs of it, on the library "onnxruntime-genai".

using System;
using System.Runtime.InteropServices;

namespace Microsoft.ML.OnnxRuntimeGenAI;

public enum ElementType : long { undefined, float32 }

public class Tensor
{
    private readonly long[] _shape;
    public Tensor(IntPtr data, long[] shape, ElementType type) => _shape = shape;
    public long[] Shape() => _shape;
}

public class Sequences(IntPtr handle)
{
    internal readonly IntPtr Handle = handle;
    public unsafe ReadOnlySpan<int> this[ulong row] =>
        new(C.OgaSequencesGetSequenceData(Handle, row), (int)C.OgaSequencesGetSequenceCount(Handle, row));
}

public class Model(string path) : IDisposable
{
    internal readonly IntPtr Handle = C.Made(C.OgaCreateModel(path, out IntPtr made), made);
    public Sequences Generate(GeneratorParams parameters) =>
        new(C.Made(C.OgaGenerate(Handle, parameters.Handle, out IntPtr made), made));
    public void Dispose() { }
}

public class GeneratorParams(Model model) : IDisposable
{
    internal readonly IntPtr Handle = C.Made(C.OgaCreateGeneratorParams(model.Handle, out IntPtr made), made);
    public void SetSearchOption(string name, double value) => C.OgaGeneratorParamsSetSearchNumber(Handle, name, value);
    public void SetInputSequences(Sequences rows) => C.OgaGeneratorParamsSetInputSequences(Handle, rows.Handle);
    public void Dispose() { }
}

public class Tokenizer(Model model) : IDisposable
{
    private readonly IntPtr _handle = C.Made(C.OgaCreateTokenizer(model.Handle, out IntPtr made), made);
    public Sequences Encode(string text)
    {
        IntPtr rows = C.Made(C.OgaCreateSequences(out IntPtr made), made);
        return new(C.Made(C.OgaTokenizerEncode(_handle, text, rows), rows));
    }
    public string Decode(ReadOnlySpan<int> tokens) => Marshal.PtrToStringUTF8(
        C.Made(C.OgaTokenizerDecode(_handle, tokens.ToArray(), tokens.Length, out IntPtr text), text));
    public void Dispose() { }
}

static unsafe class C
{
    private const string Library = "onnxruntime-genai";

    public static IntPtr Made(IntPtr result, IntPtr made) =>
        result == 0 ? made : throw new Exception(Marshal.PtrToStringUTF8(OgaResultGetError(result)));

    [DllImport(Library)] public static extern IntPtr OgaResultGetError(IntPtr result);
    [DllImport(Library)] public static extern IntPtr OgaCreateModel(string path, out IntPtr made);
    [DllImport(Library)] public static extern IntPtr OgaGenerate(IntPtr model, IntPtr parameters, out IntPtr made);
    [DllImport(Library)] public static extern IntPtr OgaCreateGeneratorParams(IntPtr model, out IntPtr made);
    [DllImport(Library)] public static extern IntPtr OgaGeneratorParamsSetSearchNumber(IntPtr on, string key, double to);
    [DllImport(Library)] public static extern IntPtr OgaGeneratorParamsSetInputSequences(IntPtr on, IntPtr rows);
    [DllImport(Library)] public static extern IntPtr OgaCreateTokenizer(IntPtr model, out IntPtr made);
    [DllImport(Library)] public static extern IntPtr OgaTokenizerEncode(IntPtr on, string text, IntPtr rows);
    [DllImport(Library)] public static extern IntPtr OgaTokenizerDecode(IntPtr on, int[] ids, nint n, out IntPtr text);
    [DllImport(Library)] public static extern IntPtr OgaCreateSequences(out IntPtr made);
    [DllImport(Library)] public static extern ulong OgaSequencesGetSequenceCount(IntPtr rows, ulong row);
    [DllImport(Library)] public static extern int* OgaSequencesGetSequenceData(IntPtr rows, ulong row);
}

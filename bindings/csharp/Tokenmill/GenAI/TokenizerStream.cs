namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Decodes tokens as they arrive, holding back the bytes of an unfinished character.</summary>
public class TokenizerStream : NativeObject
{
    internal TokenizerStream(NativeHandle handle)
        : base(handle)
    {
    }

    /// <summary>Gets the whole characters that a token adds, which may be none.</summary>
    public unsafe string Decode(int token)
    {
        using var lease = Handle.Hold();
        Check(OgaTokenizerStreamDecode(Handle, token, out byte* text));
        return NativeText.Copy(text);
    }
}

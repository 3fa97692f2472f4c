namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Sound files, for a <see cref="MultiModalProcessor"/>. Threads may share them.</summary>
public class Audios : NativeObject
{
    private Audios(IntPtr result, IntPtr made)
        : base(NativeHandle.Own(result, made, OgaDestroyAudios))
    {
    }

    /// <summary>Reads WAV, FLAC, MP3 or Ogg files, whatever their extensions.</summary>
    public static Audios Load(string[] audioPaths)
    {
        using NativeHandle paths = NewStringArray(audioPaths);
        return new(OgaLoadAudios(paths, out IntPtr made), made);
    }

    /// <summary>Loads one file from its bytes, which are not needed afterwards.</summary>
    public static unsafe Audios Load(byte[] audioBytesData)
    {
        ArgumentNullException.ThrowIfNull(audioBytesData);
        fixed (byte* bytes = audioBytesData)
        {
            nuint size = (nuint)audioBytesData.Length;
            return new(OgaLoadAudiosFromBuffers(&bytes, &size, 1, out IntPtr made), made);
        }
    }
}

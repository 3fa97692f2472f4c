namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>Decoded images, for a <see cref="MultiModalProcessor"/>. Threads may share them.</summary>
public class Images : NativeObject
{
    private Images(IntPtr result, IntPtr made)
        : base(NativeHandle.Own(result, made, OgaDestroyImages))
    {
    }

    /// <summary>Decodes JPEG, PNG or WebP files, whatever their extensions.</summary>
    public static Images Load(string[] imagePaths)
    {
        using NativeHandle paths = NewStringArray(imagePaths);
        return new(OgaLoadImages(paths, out IntPtr made), made);
    }

    /// <summary>Loads one file from its bytes, which are not needed afterwards.</summary>
    public static unsafe Images Load(byte[] imageBytesData)
    {
        ArgumentNullException.ThrowIfNull(imageBytesData);
        fixed (byte* bytes = imageBytesData)
        {
            nuint size = (nuint)imageBytesData.Length;
            return new(OgaLoadImagesFromBuffers(&bytes, &size, 1, out IntPtr made), made);
        }
    }
}

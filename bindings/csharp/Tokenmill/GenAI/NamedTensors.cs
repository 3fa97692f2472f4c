namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>A model's inputs, by name.</summary>
public class NamedTensors : NativeObject
{
    /// <summary>Makes an empty set.</summary>
    public NamedTensors()
        : this(OgaCreateNamedTensors(out IntPtr made), made)
    {
    }

    internal NamedTensors(IntPtr result, IntPtr made)
        : base(NativeHandle.Own(result, made, OgaDestroyNamedTensors))
    {
    }

    /// <summary>Shares a tensor's elements, in place of any that had the name.</summary>
    public void Set(string name, Tensor value)
    {
        NativeHandle tensor = HandleOf(value);
        Check(OgaNamedTensorsSet(Handle, name, tensor));
        Handle.Keep(name, tensor);
    }
}

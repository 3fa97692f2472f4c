using System.Runtime.InteropServices;

namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>A model's LoRA adapters, by name. <see cref="Generator.SetActiveAdapter"/> applies one.</summary>
public class Adapters : SafeHandle
{
    /// <summary>Makes an empty set of adapters for a model.</summary>
    public Adapters(Model model)
        : base(IntPtr.Zero, ownsHandle: true) =>
        SetHandle(Checked(OgaCreateAdapters(NativeObject.HandleOf(model), out IntPtr made), made));

    /// <inheritdoc/>
    public override bool IsInvalid => handle == IntPtr.Zero;

    /// <summary>Reads an adapter, and gives it a name that no other has.</summary>
    public void LoadAdapter(string adapterPath, string adapterName) =>
        Check(OgaLoadAdapter(this, adapterPath, adapterName));

    /// <summary>Frees an adapter. It fails until every generator that uses the adapter is disposed.</summary>
    public void UnloadAdapter(string adapterName) => Check(OgaUnloadAdapter(this, adapterName));

    /// <inheritdoc/>
    protected override bool ReleaseHandle()
    {
        OgaDestroyAdapters(handle);
        return true;
    }
}

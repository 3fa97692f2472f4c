namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>A model's configuration, to change before the <see cref="Model"/> is loaded.</summary>
public class Config : NativeObject
{
    /// <summary>Reads a model's configuration.</summary>
    /// <param name="modelPath">A GenAI folder, a Hugging Face checkpoint, or a name in the hub cache.</param>
    public Config(string modelPath)
        : base(NativeHandle.Own(OgaCreateConfig(modelPath, out IntPtr made), made, OgaDestroyConfig))
    {
    }

    /// <summary>Reads a model's configuration.</summary>
    public Config(string configPath, DocumentedNames _ = default)
        : this(modelPath: configPath)
    {
    }

    /// <summary>Empties the list of execution providers, so that the model runs on the CPU.</summary>
    public void ClearProviders() => Check(OgaConfigClearProviders(Handle));

    /// <summary>Adds an execution provider, such as <c>cuda</c>.</summary>
    public void AppendProvider(string provider) => Check(OgaConfigAppendProvider(Handle, provider));

    /// <summary>Sets an option of an execution provider, and adds that provider.</summary>
    public void SetProviderOption(string provider, string option, string value) =>
        Check(OgaConfigSetProviderOption(Handle, provider, option, value));

    /// <inheritdoc cref="SetProviderOption(string, string, string)"/>
    public void SetProviderOption(string provider, string name, string value, DocumentedNames _ = default) =>
        SetProviderOption(provider, option: name, value);

    /// <summary>Keeps a provider library to its devices of one type: <c>CPU</c>, <c>GPU</c> or <c>NPU</c>.</summary>
    public void SetDecoderProviderOptionsHardwareDeviceType(string provider, string hardware_device_type) =>
        Check(OgaConfigSetDecoderProviderOptionsHardwareDeviceType(Handle, provider, hardware_device_type));

    /// <summary>Undoes <see cref="SetDecoderProviderOptionsHardwareDeviceType"/>.</summary>
    public void ClearDecoderProviderOptionsHardwareDeviceType(string provider) =>
        Check(OgaConfigClearDecoderProviderOptionsHardwareDeviceType(Handle, provider));

    /// <summary>Keeps a provider library to its devices with one id.</summary>
    public void SetDecoderProviderOptionsHardwareDeviceId(string provider, uint hardware_device_id) =>
        Check(OgaConfigSetDecoderProviderOptionsHardwareDeviceId(Handle, provider, hardware_device_id));

    /// <summary>Undoes <see cref="SetDecoderProviderOptionsHardwareDeviceId"/>.</summary>
    public void ClearDecoderProviderOptionsHardwareDeviceId(string provider) =>
        Check(OgaConfigClearDecoderProviderOptionsHardwareDeviceId(Handle, provider));

    /// <summary>Keeps a provider library to its devices of one vendor.</summary>
    public void SetDecoderProviderOptionsHardwareVendorId(string provider, uint hardware_vendor_id) =>
        Check(OgaConfigSetDecoderProviderOptionsHardwareVendorId(Handle, provider, hardware_vendor_id));

    /// <summary>Undoes <see cref="SetDecoderProviderOptionsHardwareVendorId"/>.</summary>
    public void ClearDecoderProviderOptionsHardwareVendorId(string provider) =>
        Check(OgaConfigClearDecoderProviderOptionsHardwareVendorId(Handle, provider));

    /// <summary>Merges in JSON that has the form of <c>genai_config.json</c>.</summary>
    public void Overlay(string json) => Check(OgaConfigOverlay(Handle, json));

    /// <summary>Supplies the model's graph, or a file of its weights, from memory.</summary>
    /// <param name="modelFilename">The file's name, as the config or the graph spells it.</param>
    /// <param name="modelData">Not copied, but pinned until it is removed or the config is disposed.</param>
    public void AddModelData(string modelFilename, byte[] modelData)
    {
        ArgumentNullException.ThrowIfNull(modelData);
        using NativeHandle pin = NativeHandle.Pin(modelData, out IntPtr address);
        Check(OgaConfigAddModelData(Handle, modelFilename, address, (nuint)modelData.Length));
        Handle.Keep(modelFilename, pin);
    }

    /// <summary>Takes back what <see cref="AddModelData"/> supplied.</summary>
    public void RemoveModelData(string modelFilename)
    {
        Check(OgaConfigRemoveModelData(Handle, modelFilename));
        Handle.Drop(modelFilename);
    }
}
